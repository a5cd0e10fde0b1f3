#include "replay/report.h"

#include <inttypes.h>
#include <math.h>

#include "base/alloc.h"
#include "base/json.h"
#include "replay/csv.h"
#include "replay/output.h"

static double decisions_per_second(const struct scenario *scenario, const struct trial *trial)
{
    return (double)scenario->arrival_count / MAX(trial->cpu_s, 1e-9);
}

static double arrived_percent(const struct scenario *scenario)
{
    return 100 * (double)scenario->demand_milli / (double)scenario->capacity_milli;
}

void report_table(const struct scenario *scenario, const struct trial *trials, size_t count,
                  struct text *out)
{
    const struct scenario_settings *settings = &scenario->settings;
    int64_t gpus = scenario->capacity_milli / WHOLE_MILLI;
    bool departures = settings->protocol == PROTOCOL_DEPARTURES;
    text_addf(out, "%zu node%s, %" PRId64 " GPU%s, %zu pod%s ", scenario->node_count,
              plural((int64_t)scenario->node_count), gpus, plural(gpus), scenario->arrival_count,
              plural((int64_t)scenario->arrival_count));
    if (departures)
        text_addf(out, "coming and going at %" PRId64 "%% load", settings->load_percent);
    else
        text_addf(out, "asking for %.1f%% of the GPUs", arrived_percent(scenario));
    if (settings->protocol != PROTOCOL_IN_ORDER)
        text_addf(out, ", seed %" PRId64, settings->seed);
    text_addf(out, "\n\n%-8s %17s %15s %12s %12s\n", "POLICY",
              departures ? "STEADY ALLOCATED" : "ALLOCATED", "DEMAND REFUSED", "PODS PLACED",
              "DECISIONS/S");
    for (const struct trial *trial = trials; trial < trials + count; trial++)
        text_addf(out, "%-8s %16.2f%% %14.2f%% %12zu %12.0f%s\n", contender_names[trial->contender],
                  trial->allocated_percent, trial->refused_percent, trial->placed,
                  decisions_per_second(scenario, trial), trial->indexed ? "" : " (scanning)");
}

static json_t *trial_json(const struct scenario *scenario, const struct trial *trial)
{
    static const char *const protocols[] = {"fill", "in_order", "departures"};
    const struct scenario_settings *settings = &scenario->settings;
    json_t *curve = json_array();
    for (size_t i = 0; i < trial->curve_count; i++)
        json_array_append_new(curve, json_figure(trial->curve[i]));
    const struct {
        const char *key;
        json_t *value;
    } fields[] = {
        {"policy", json_string(contender_names[trial->contender])},
        {"protocol", json_string(protocols[settings->protocol])},
        {"seed", json_integer(settings->seed)},
        {"load_percent",
         json_known(settings->protocol == PROTOCOL_IN_ORDER ? UNKNOWN : settings->load_percent)},
        {"indexed", json_boolean(trial->indexed)},
        {"nodes", json_integer((json_int_t)scenario->node_count)},
        {"gpus", json_integer(scenario->capacity_milli / WHOLE_MILLI)},
        {"pods_offered", json_integer((json_int_t)scenario->arrival_count)},
        {"pods_placed", json_integer((json_int_t)trial->placed)},
        {"arrived_percent", json_figure(arrived_percent(scenario))},
        {"allocated_percent", json_figure(trial->allocated_percent)},
        {"refused_percent", json_figure(trial->refused_percent)},
        {"first_refusal_percent", json_figure(trial->first_refusal_percent)},
        {"decisions_per_second", json_figure(round(decisions_per_second(scenario, trial)))},
        {"curve_percent", curve},
    };
    json_t *object = json_object();
    for (size_t i = 0; i < ARRAY_LEN(fields); i++)
        json_object_set_new(object, fields[i].key, fields[i].value);
    return object;
}

void report_json(const struct scenario *scenario, const struct trial *trials, size_t count,
                 struct text *out)
{
    json_t *runs = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(runs, trial_json(scenario, &trials[i]));
    runs_add_json(runs, out);
}

void report_placements(const struct scenario *scenario, const struct trial *trial, struct text *out)
{
    text_add(out, "name,node,gpus\n");
    for (size_t i = 0; i < scenario->arrival_count; i++) {
        const struct placement *placement = &trial->placements[i];
        const struct scenario_node *node = placement->node;
        AUTO_TEXT struct text host = {0}, cards = {0};
        if (node)
            text_add(&host, node->origin->name);
        if (node && node->copy > 1)
            text_addf(&host, "#%d", node->copy);
        for (int card = 0; card < NODE_MAX_GPUS; card++) {
            if (placement->cards >> card & 1)
                text_addf(&cards, "%s%d", cards.length ? "|" : "", card);
        }
        text_add_csv_cell(out, scenario->arrivals[i]->name);
        text_add(out, ",");
        text_add_csv_cell(out, text_get(&host));
        text_addf(out, ",%s\n", text_get(&cards));
    }
}
