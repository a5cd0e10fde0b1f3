#include "nomad/preview.h"

#include "base/alloc.h"
#include "base/log.h"
#include "base/output.h"
#include "nomad/device_state.h"
#include "nomad/warnings.h"
#include "probe/probe.h"

/* Enough for a compute capability, and few enough that 8.9 is not 8.9000000000000004. */
#define REAL_DIGITS JSON_REAL_PRECISION(6)

static void keep_scan(struct node *node, void *context)
{
    *(struct node **)context = node;
}

static struct node *read_once(struct event_base *base, const struct host_identity *host,
                              int64_t deadline_ms)
{
    struct node *node = NULL;
    struct probe *probe = probe_new(base, host, deadline_ms, keep_scan, &node);
    probe_read(probe, (struct scan_needs){.meters = true});
    while (!node)
        event_base_loop(base, EVLOOP_ONCE);
    probe_free(probe);
    return node;
}

static void print_group(const struct group *group)
{
    print_line(DEVICE_VENDOR "/%s/%s", group->type, group->name);
    for (size_t i = 0; i < group->device_count; i++) {
        const struct device *device = &group->devices[i];
        bool healthy = device->verdict.health == HEALTH_HEALTHY;
        print_line("  %s  %s  %s%s", device->id, device->entry->model,
                   healthy ? "healthy" : "unhealthy: ", device->verdict.reason);
    }
    const char *name;
    json_t *attribute;
    json_object_foreach (group->attributes, name, attribute) {
        AUTO_FREE char *value =
            json_dumps(json_object_get(attribute, "value"), JSON_ENCODE_ANY | REAL_DIGITS);
        const char *unit = json_get_string(attribute, "unit", "");
        print_line("    %s = %s%s%s", name, value, *unit ? " " : "", unit);
    }
}

static void print_device_list(const struct device_list *list, bool as_json)
{
    if (as_json) {
        AUTO_JSON json_t *document = json_pack("{s:o}", "groups", device_list_to_json(list));
        json_dumpf(document, stdout, JSON_INDENT(2) | REAL_DIGITS);
        putchar('\n');
        return;
    }
    if (!list->group_count)
        puts("No devices.");
    for (size_t i = 0; i < list->group_count; i++) {
        if (i)
            putchar('\n');
        print_group(&list->groups[i]);
    }
}

int preview(struct event_base *base, const struct host_identity *host, int64_t probe_deadline_ms,
            const struct options *options, bool as_json, struct error *err)
{
    if (!options->enabled) {
        print_device_list(&(struct device_list){0}, as_json);
        return 0;
    }
    struct device_state *state = device_state_open(host, options, DEVICE_STATE_READ_ONLY, err);
    if (!state && err->kind == ERROR_REFUSED) {
        log_notice("%s. After that, it would offer this", err->text);
        state = device_state_open(host, options, DEVICE_STATE_FRESH, err);
    }
    if (!state)
        return -1;

    struct node *node = read_once(base, host, probe_deadline_ms);
    const struct device_list *list = device_state_update(state, node);
    AUTO_STRINGS struct strings warnings = {0};
    warnings_make(list, options, node, &warnings);
    for (size_t i = 0; i < warnings.count; i++)
        log_notice("%s", warnings.items[i]);
    print_device_list(list, as_json);
    device_state_free(state);
    return 0;
}
