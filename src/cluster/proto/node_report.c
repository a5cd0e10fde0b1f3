#include "cluster/proto/node_report.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

#define SLIGHT_MIB 1024

void node_report_free(struct node_report *report)
{
    if (!report)
        return;
    for (size_t i = 0; i < report->mark_count; i++) {
        free(report->marks[i].uuid);
        free(report->marks[i].blocker);
        free(report->marks[i].withheld);
        free(report->marks[i].mode_lock);
    }
    json_decref(report->inventory);
    free(report->marks);
    free(report->drain);
    free(report->problem);
    free(report->log_folder);
    free(report->version);
    free(report->lineage);
    free(report);
}

json_t *node_report_to_json(const struct node_report *report)
{
    json_t *list = json_array();
    for (size_t i = 0; i < report->mark_count; i++) {
        const struct card_marks *marks = &report->marks[i];
        json_array_append_new(list,
                              json_pack("{so sI so so so sb}", "uuid", json_from_bytes(marks->uuid),
                                        "outside_mib", (json_int_t)marks->foreign_mib, "blocker",
                                        json_from_bytes(marks->blocker), "withheld",
                                        json_from_bytes(marks->withheld), "mode_lock",
                                        json_from_bytes(marks->mode_lock), "brief",
                                        marks->withheld && marks->term == WITHHELD_BRIEFLY));
    }
    return json_pack("{sO? so* so so so so so so}", "node", report->inventory, "steers",
                     report->steers ? json_true() : NULL, "marks", list, "drain",
                     json_from_bytes(report->drain), "problem", json_from_bytes(report->problem),
                     "logs", json_from_bytes(report->log_folder), "lineage",
                     json_from_bytes(report->lineage), "version", json_from_bytes(report->version));
}

struct node_report *node_report_from_json(const json_t *json)
{
    struct node_report *report = xcalloc(1, sizeof *report);
    *report = (struct node_report){
        .inventory = json_incref(json_object_get(json, "node")),
        .drain = json_get_bytes(json, "drain"),
        .problem = json_get_bytes(json, "problem"),
        .log_folder = json_get_bytes(json, "logs"),
        .version = json_get_bytes(json, "version"),
        .lineage = json_get_bytes(json, "lineage"),
        .steers = json_get_bool(json, "steers"),
    };
    const json_t *list = json_object_get(json, "marks");
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *marks = json_array_get(list, i);
        if (json_get_string(marks, "uuid", NULL))
            *ARRAY_PUSH(report->marks, report->mark_count) = (struct card_marks){
                json_get_bytes(marks, "uuid"),
                json_get_integer(marks, "outside_mib", 0),
                json_get_bytes(marks, "blocker"),
                json_get_bytes(marks, "withheld"),
                json_get_bytes(marks, "mode_lock"),
                json_get_bool(marks, "brief") ? WITHHELD_BRIEFLY : WITHHELD_INDEFINITELY};
    }
    return report;
}

static void add_marks(const struct unit_marks *marks, void *context)
{
    struct node_report *report = context;
    *ARRAY_PUSH(report->marks, report->mark_count) = (struct card_marks){
        xstrdup(marks->uuid),     marks->outside_mib,        xstrdup(marks->blocker),
        xstrdup(marks->withheld), xstrdup(marks->mode_lock), marks->term};
}

void node_report_take_marks(struct node_report *report, const struct pool *pool)
{
    pool_each_mark(pool, add_marks, report);
}

void node_report_apply_marks(const struct node_report *report, const char *host, bool lasting_only,
                             struct pool *pool)
{
    for (size_t i = 0; i < report->mark_count; i++) {
        const struct card_marks *marks = &report->marks[i];
        if (marks->mode_lock)
            pool_lock_mode(pool, host, marks->uuid, marks->mode_lock);
        if (lasting_only)
            continue;
        pool_set_outsiders(pool, host, marks->uuid, marks->foreign_mib, marks->blocker);
        if (marks->withheld)
            pool_withhold_for(pool, host, marks->uuid, marks->withheld, marks->term);
    }
}

static bool same(const char *a, const char *b)
{
    return a && b ? string_equal(a, b) : a == b;
}

static enum report_change compare_marks(const struct card_marks *a, const struct card_marks *b)
{
    if (!same(a->uuid, b->uuid) || !same(a->withheld, b->withheld) || a->term != b->term ||
        !same(a->mode_lock, b->mode_lock) || !a->blocker != !b->blocker ||
        llabs(a->foreign_mib - b->foreign_mib) >= SLIGHT_MIB)
        return REPORT_PASSING;
    return same(a->blocker, b->blocker) && a->foreign_mib == b->foreign_mib ? REPORT_SAME
                                                                            : REPORT_SLIGHT;
}

enum report_change node_report_compare(const struct node_report *a, const struct node_report *b)
{
    if (!json_equal(a->inventory, b->inventory) || !same(a->drain, b->drain) ||
        !same(a->log_folder, b->log_folder) || !same(a->version, b->version) ||
        !same(a->lineage, b->lineage) || a->steers != b->steers)
        return REPORT_LASTING;
    if (!same(a->problem, b->problem) || a->mark_count != b->mark_count)
        return REPORT_PASSING;
    enum report_change change = REPORT_SAME;
    for (size_t i = 0; i < a->mark_count; i++)
        change = MAX(change, compare_marks(&a->marks[i], &b->marks[i]));
    return change;
}

static json_t *labels_to_json(const json_t *list)
{
    AUTO_STRINGS struct strings lines = {0};
    json_to_strings(list, &lines);
    json_t *labels = json_object();
    for (size_t i = 0; i < lines.count; i++) {
        char *value = lines.items[i];
        const char *key = strsep(&value, "=");
        if (!json_object_get(labels, key))
            json_object_set_new(labels, key, json_from_bytes(value));
    }
    return labels;
}

/* The keys that `status` has for who is on a card. */
static json_t *use_to_json(const struct node_report *report, const struct node *node,
                           const struct gpu *gpu, const struct holders *holders)
{
    struct card_marks marks = {0};
    for (size_t i = 0; i < report->mark_count; i++) {
        if (string_equal(report->marks[i].uuid, gpu->uuid))
            marks = report->marks[i];
    }
    return json_pack("{so so so}", "jobs", holders_to_json(holders, node->name, gpu), "outsiders",
                     json_from_bytes(marks.blocker), "withheld", json_from_bytes(marks.withheld));
}

const char *node_report_state(const struct node_report *report, const char *unreachable,
                              const char **reason)
{
    *reason = unreachable ? unreachable : report->drain ? report->drain : report->problem;
    return unreachable ? "silent" : report->drain ? "drained" : "up";
}

json_t *node_report_summary(const struct node_report *report, const struct node *node,
                            const char *unreachable, const struct holders *holders)
{
    json_t *summary = json_deep_copy(report->inventory);
    for (size_t i = 0; i < node->gpu_count; i++)
        json_object_update_new(json_array_get(json_object_get(summary, "gpus"), i),
                               use_to_json(report, node, &node->gpus[i], holders));
    int64_t jobs = 0, held = holders_count_cards(holders, node, &jobs);
    const char *reason, *state = node_report_state(report, unreachable, &reason);
    json_object_del(summary, "may_set_modes");
    json_object_update_new(
        summary, json_pack("{ss so so sI sI so so}", "state", state, "reason",
                           json_from_bytes(reason), "drain_reason", json_from_bytes(report->drain),
                           "running", (json_int_t)jobs, "gpus_held", (json_int_t)held, "labels",
                           labels_to_json(json_object_get(summary, "labels")), "version",
                           json_from_bytes(report->version)));
    return summary;
}
