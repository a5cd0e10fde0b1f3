#include "kube/webhook/card_sizes.h"

#include "kube/api/watch.h"
#include "kube/common/object.h"
#include "kube/share/report.h"

struct kube_card_sizes {
    struct kube_watch *watch;
    json_t *by_node; /* each node's largest card, in MiB */
    int64_t largest_mib;
    bool listing, listed;
};

static void find_largest(struct kube_card_sizes *sizes)
{
    const char *name;
    json_t *size;
    sizes->largest_mib = UNKNOWN;
    json_object_foreach (sizes->by_node, name, size)
        sizes->largest_mib = MAX(sizes->largest_mib, json_integer_value(size));
}

static void on_begin(void *context)
{
    struct kube_card_sizes *sizes = context;
    json_object_clear(sizes->by_node);
    sizes->listing = true;
}

static void on_node(const json_t *object, bool gone, void *context)
{
    struct kube_card_sizes *sizes = context;
    const char *name = kube_text(object, "metadata", "name");
    AUTO(kube_report_clear) struct kube_report report = {0};
    int64_t size_mib = UNKNOWN, before_mib = json_get_integer(sizes->by_node, name, UNKNOWN);
    if (!gone &&
        kube_report_parse(&report, kube_annotation(object, KUBE_REGISTER_KEY), NULL) == 0) {
        for (size_t i = 0; i < report.count; i++)
            size_mib = MAX(size_mib, report.cards[i].memory_mib);
    }
    if (size_mib == UNKNOWN)
        json_object_del(sizes->by_node, name);
    else
        json_object_set_new(sizes->by_node, name, json_integer(size_mib));
    if (!sizes->listing && size_mib != before_mib)
        find_largest(sizes);
}

static void on_listed(void *context)
{
    struct kube_card_sizes *sizes = context;
    sizes->listing = false;
    sizes->listed = true;
    find_largest(sizes);
}

struct kube_card_sizes *kube_card_sizes_new(struct event_base *base, struct kube_api *api)
{
    struct kube_card_sizes *sizes = xcalloc(1, sizeof *sizes);
    struct kube_watch_plan plan = {.path = "/api/v1/nodes",
                                   .selector = "",
                                   .on_begin = on_begin,
                                   .on_object = on_node,
                                   .on_listed = on_listed,
                                   .context = sizes};
    *sizes = (struct kube_card_sizes){kube_watch_new(base, api, &plan), json_object(),
                                      .largest_mib = UNKNOWN};
    return sizes;
}

void kube_card_sizes_free(struct kube_card_sizes *sizes)
{
    if (!sizes)
        return;
    kube_watch_free(sizes->watch);
    json_decref(sizes->by_node);
    free(sizes);
}

bool kube_card_sizes_are_listed(const struct kube_card_sizes *sizes)
{
    return sizes->listed;
}

int64_t kube_card_sizes_largest_mib(const struct kube_card_sizes *sizes)
{
    return sizes->largest_mib;
}
