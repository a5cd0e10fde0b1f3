#include "nomad/preview.h"

#include "base/alloc.h"
#include "base/log.h"
#include "base/output.h"
#include "nomad/remarks.h"
#include "nomad/stock.h"
#include "probe/probe.h"

/* Enough for a compute capability, and few enough that 8.9 is not 8.9000000000000004. */
#define REAL_DIGITS JSON_REAL_PRECISION(6)

static void keep_reading(struct node *node, void *context)
{
    *(struct node **)context = node;
}

static struct node *read_once(struct event_base *base, const struct host_identity *host,
                              int64_t deadline_ms)
{
    struct node *node = NULL;
    struct probe *probe = probe_new(base, host, deadline_ms, keep_reading, &node);
    probe_ask_for_meters(probe);
    probe_read(probe);
    while (!node)
        event_base_loop(base, EVLOOP_ONCE);
    probe_free(probe);
    return node;
}

static void print_group(const struct group *group)
{
    print_line(OFFER_VENDOR "/%s/%s", group->type, group->name);
    for (size_t i = 0; i < group->device_count; i++) {
        const struct device *device = &group->devices[i];
        bool healthy = device->verdict.health == HEALTH_HEALTHY;
        print_line("  %s  %s  %s%s", device->id, device->member->model,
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

static void print_offer(const struct offer *offer, bool as_json)
{
    if (as_json) {
        AUTO_JSON json_t *document = json_pack("{s:o}", "groups", offer_to_json(offer));
        json_dumpf(document, stdout, JSON_INDENT(2) | REAL_DIGITS);
        putchar('\n');
        return;
    }
    if (!offer->group_count)
        puts("No devices.");
    for (size_t i = 0; i < offer->group_count; i++) {
        if (i)
            putchar('\n');
        print_group(&offer->groups[i]);
    }
}

int preview(struct event_base *base, const struct host_identity *host, int64_t probe_deadline_ms,
            const struct options *options, bool as_json, struct error *err)
{
    if (!options->enabled) {
        print_offer(&(struct offer){0}, as_json);
        return 0;
    }
    struct stock *stock = stock_open(host, options, STOCK_LOOK, err);
    if (!stock && err->kind == ERROR_REFUSED) {
        log_notice("%s. After that, it would offer this", err->text);
        stock = stock_open(host, options, STOCK_AFRESH, err);
    }
    if (!stock)
        return -1;

    struct node *node = read_once(base, host, probe_deadline_ms);
    const struct offer *offer = stock_update(stock, node);
    AUTO_STRINGS struct strings remarks = {0};
    remarks_make(offer, options, node, &remarks);
    for (size_t i = 0; i < remarks.count; i++)
        log_notice("%s", remarks.items[i]);
    print_offer(offer, as_json);
    stock_free(stock);
    node_free(node);
    return 0;
}
