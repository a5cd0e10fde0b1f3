/* A queue's defaults and limits, and the site's default mode. */
#include <inttypes.h>

#include "base/alloc.h"
#include "base/text.h"
#include "pbs/notation.h"
#include "pbs/plan.h"

static const struct pbs_queue *choose_queue(struct pbs_plan *plan, const struct pbs_option *option,
                                            const struct pbs_context *context,
                                            struct pbs_diagnostics *diags)
{
    const struct pbs_config *config = context->config;
    const char *given = option ? option->value : "", *server = strchr(given, '@');
    int line = option ? option->line : PBS_COMMAND_LINE;
    size_t length = strcspn(given, "@");
    plan->queue = length ? xstrndup(given, length) : xstrdup(pbs_config_default_queue(config));
    if (server && !(context->server && pbs_same_host(server + 1, context->server)))
        pbs_warn(diags, line, "-q: the server '%.80s' is ignored; the job goes to gpulot",
                 server + 1);
    const struct pbs_queue *queue = pbs_config_queue(config, plan->queue);
    if (!pbs_name_is_plain(plan->queue)) {
        pbs_refuse(diags, line, "-q: '%.80s' is not a queue's name", plan->queue);
    } else if (!queue && config->queue_count) {
        AUTO_TEXT struct text names = {0};
        for (size_t i = 0; i < config->queue_count; i++)
            text_addf(&names, "%s%s", i ? ", " : "", config->queues[i].name);
        pbs_refuse(diags, line, "Unknown queue '%s'; the queues are %s", plan->queue,
                   text_get(&names));
    }
    return queue;
}

/* Whether the job sets the resource `name`, or its equivalent in another dialect. */
static bool is_settled(const struct pbs_options *options, const char *name)
{
    static const char *const families[][5] = {
        {"l.nodes", "l.procs", "l.select", "l.ncpus"},
        {"l.gpus", "l.ngpus", "l.gres"},
        {"l.mem", "l.pmem"},
    };
    for (size_t i = 0; i < ARRAY_LEN(families); i++) {
        if (string_index(families[i], ARRAY_LEN(families[i]), name) < 0)
            continue;
        for (const char *const *relative = families[i]; *relative; relative++) {
            if (pbs_option_find(options, *relative))
                return true;
        }
    }
    return pbs_option_find(options, name);
}

/* Returns the queue's default mode, borrowed, or NULL. It is applied once the job's is known. */
static const char *add_defaults(struct pbs_plan *plan, const struct pbs_queue *queue,
                                const struct pbs_options *own, struct pbs_diagnostics *diags)
{
    const char *mode = NULL;
    for (size_t i = 0; queue && i < queue->defaults.count; i++) {
        const char *item = queue->defaults.items[i], *value = strchr(item, '=') + 1;
        AUTO_FREE char *name = xasprintf("l.%.*s", (int)(value - item - 1), item);
        if (string_equal(name, "l.gpu_mode"))
            mode = value;
        else if (!is_settled(own, name))
            pbs_options_set(&plan->options, name, value, PBS_QUEUE_DEFAULT, diags);
    }
    return mode;
}

static void apply_limits(struct pbs_plan *plan, const struct pbs_queue *queue,
                         struct pbs_diagnostics *diags)
{
    struct pbs_totals totals = pbs_resources_totals(&plan->resources);
    const struct {
        int64_t asked, most;
        const char *unit;
    } limits[] = {
        {totals.gpus, queue->max_gpus, "GPUs"},
        {totals.cpus, queue->max_cpus, "CPUs"},
        {totals.ram_mib, queue->max_ram_mib, "MiB of memory"},
    };
    for (size_t i = 0; i < ARRAY_LEN(limits); i++) {
        if (limits[i].most != UNKNOWN && limits[i].asked > limits[i].most)
            pbs_refuse(diags, plan->resources.line,
                       "the job asks for %" PRId64 " %s, and the limit of queue %s is %" PRId64,
                       limits[i].asked, limits[i].unit, queue->name, limits[i].most);
    }
    if (queue->max_walltime_s == UNKNOWN)
        return;
    if (!plan->resources.walltime_s)
        plan->resources.walltime_s = queue->max_walltime_s;
    if (plan->resources.walltime_s > queue->max_walltime_s)
        pbs_refuse(diags, pbs_option_find(&plan->options, "l.walltime")->line,
                   "the walltime is %s, and the limit of queue %s is %s",
                   pbs_time_label(plan->resources.walltime_s).text, queue->name,
                   pbs_time_label(queue->max_walltime_s).text);
}

void pbs_plan_resources(struct pbs_plan *plan, const struct pbs_options *options,
                        const struct pbs_context *context, struct pbs_diagnostics *diags)
{
    const struct pbs_queue *queue =
        choose_queue(plan, pbs_option_find(options, "q"), context, diags);
    const char *queue_mode = add_defaults(plan, queue, options, diags);
    pbs_options_merge(&plan->options, options, diags);
    plan->resources_known = pbs_resources_read(&plan->resources, &plan->options, diags) == 0;
    if (!plan->resources_known)
        return;
    const char *mode = queue_mode ? queue_mode : context->config->gpu_mode;
    struct pbs_option origin = {.line = queue_mode ? PBS_QUEUE_DEFAULT : PBS_COMMAND_LINE};
    if (mode && !plan->resources.mode && pbs_resources_totals(&plan->resources).gpus)
        IGNORE(
            pbs_mode_read(&(struct pbs_resource_parser){&plan->resources, &origin, diags}, mode));
    if (queue)
        apply_limits(plan, queue, diags);
}
