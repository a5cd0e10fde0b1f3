#include "kube/device/holders.h"

#include "base/alloc.h"
#include "base/text.h"
#include "kube/device/accounts.h"
#include "kube/device/pod_resources.h"

/* GPU- or MIG-, and 36 more. */
#define UUID_BYTES 40

struct marking {
    const struct kube_holders *holders;
    struct kube_device_list *list;
};

/* Keeps the card or slice, or with NULL every one, unless it is now used as `unless`. A card and
 * its slices overlap. */
static void keep(const struct marking *marking, const char *uuid, enum kube_use unless,
                 const char *fault)
{
    const struct gpu *card = uuid ? node_find(marking->holders->node, uuid, NULL) : NULL;
    for (size_t i = 0; i < marking->list->count; i++) {
        struct kube_unit *unit = &marking->list->units[i];
        bool same = !uuid || string_equal(unit->uuid, uuid);
        bool overlaps =
            card && (string_equal(unit->card_uuid, uuid) || string_equal(unit->uuid, card->uuid));
        if (same ? unit->use != unless : overlaps)
            kube_unit_fail(unit, fault);
    }
}

static bool is_memory_or_cores(const struct kube_names *names, const char *resource)
{
    return strings_contain(&names->memory, resource) || strings_contain(&names->cores, resource);
}

static bool is_volcanos(const char *resource)
{
    return string_starts(resource, "volcano.sh/") && strstr(resource, "gpu");
}

static bool is_gpu_resource(const struct kube_config *config, const char *resource)
{
    return kube_resource_is_nvidias(resource) || is_volcanos(resource) ||
           strings_contain(&config->names.count, resource) ||
           is_memory_or_cores(&config->names, resource) ||
           string_equal(resource, config->dra_driver);
}

/* NVIDIA's plugin has ids like ours. Volcano's and HAMi's are slots, such as UUID-3, which say
 * nothing of the card that the pod was given. */
static bool names_its_card(const struct node *node, const char *resource, const char *uuid)
{
    return !is_volcanos(resource) && (node_find(node, uuid, NULL) || strlen(uuid) == UUID_BYTES);
}

static void keep_annotated(const struct marking *marking, const char *pod)
{
    const struct kube_node_pod *node_pod = kube_pods_find(marking->holders->pods, pod);
    if (!node_pod || !node_pod->annotated.count) {
        AUTO_FREE char *fault = xasprintf(
            "pod %s has a card from another device plugin, and it is not known which", pod);
        keep(marking, NULL, KUBE_USE_UNSET, fault);
        return;
    }
    AUTO_FREE char *fault = xasprintf("pod %s still holds it from another device plugin", pod);
    for (size_t i = 0; i < node_pod->annotated.count; i++)
        keep(marking, node_pod->annotated.cards[i].uuid, KUBE_USE_UNSET, fault);
}

/* A slot's id does not say which card its share is of. An old kubelet lists ended pods too. */
static void keep_shared(const struct marking *marking, const char *pod, const char *fault)
{
    const struct kube_holders *holders = marking->holders;
    AUTO_LOADS struct kube_loads loads = {0};
    kube_accounts_sum(holders->accounts, pod, &loads);
    for (size_t i = 0; i < loads.count; i++)
        keep(marking, loads.cards[i].uuid, KUBE_USE_SHARED, fault);
    if (loads.count || (holders->pods->listed && !kube_pods_find(holders->pods, pod)))
        return;
    AUTO_FREE char *unknown =
        xasprintf("pod %s has a share, and it is not known of which card", pod);
    keep(marking, NULL, KUBE_USE_SHARED, unknown);
}

/* For a claim that NVIDIA's DRA driver prepared. Under `use: dra` the scheduler still counts it. */
static void keep_claimed(const struct marking *marking, const char *id, const char *fault)
{
    const char *device = strrchr(id, '/') + 1;
    for (size_t i = 0; i < marking->list->count; i++) {
        struct kube_unit *unit = &marking->list->units[i];
        size_t length = strlen("gpu-") + strspn(unit->dra_name + strlen("gpu-"), "0123456789");
        bool on_card = strncmp(device, unit->dra_name, length) == 0 && strchr("-", device[length]);
        if (on_card && !(unit->use == KUBE_USE_DRA && string_equal(device, unit->dra_name)))
            kube_unit_fail(unit, fault);
    }
}

/* The kubelet counts each resource separately, and would grant a card again under a new name. */
static bool mark_device(const char *pod, const char *resource, const char *id, void *context)
{
    const struct marking *marking = context;
    const struct kube_holders *holders = marking->holders;
    if (!is_gpu_resource(holders->config, resource) && !strstr(id, KUBE_SLOT_MARK))
        return false;
    AUTO_FREE char *fault = xasprintf("pod %s still holds it as it was offered before", pod);
    AUTO_FREE char *uuid = xstrndup(id, strcspn(id, ":"));
    if (string_equal(resource, holders->config->dra_driver)) {
        if (strchr(id, '/'))
            keep_claimed(marking, id, fault);
    } else if (strstr(id, KUBE_SLOT_MARK)) {
        keep_shared(marking, pod, fault);
    } else if (!names_its_card(holders->node, resource, uuid)) {
        keep_annotated(marking, pod);
    } else if (!kube_device_list_find(marking->list, resource, id)) {
        keep(marking, uuid, KUBE_USE_UNSET, fault);
    }
    return false;
}

/* The kubelet fails every pod that asks for a device plugin's resource once that plugin has gone.
 */
static void wait_for_kubelet(const struct marking *marking, const char *resource, const char *pod)
{
    AUTO_FREE char *fault =
        pod ? xasprintf("pod %s holds %s from another device plugin, so no share can start", pod,
                        resource)
            : xasprintf("the kubelet takes %s for another device plugin's until five minutes after "
                        "that one has stopped",
                        resource);
    for (size_t i = 0; i < marking->list->count; i++) {
        if (marking->list->units[i].use == KUBE_USE_SHARED)
            kube_unit_fail(&marking->list->units[i], fault);
    }
}

static bool mark_memory_device(const char *pod, const char *resource, const char *id, void *context)
{
    (void)id;
    const struct marking *marking = context;
    bool found = is_memory_or_cores(&marking->holders->config->names, resource);
    if (found)
        wait_for_kubelet(marking, resource, pod);
    return found;
}

static void mark_claim(const struct marking *marking, const struct kube_claim *claim)
{
    AUTO_FREE char *fault =
        xasprintf("claim %s still holds it as it was offered before", claim->name);
    for (size_t i = 0; i < claim->device_count; i++) {
        const struct kube_claimed_device *device = &claim->devices[i];
        const struct kube_unit *unit = kube_device_list_unit(marking->list, device->uuid);
        bool redivided = unit && device->fixed_slots && device->fixed_slots != unit->copies;
        if (!device->admin)
            keep(marking, device->uuid, redivided ? KUBE_USE_UNSET : device->use, fault);
    }
}

void kube_holders_mark(const struct kube_holders *holders, struct kube_device_list *list)
{
    struct marking marking = {holders, list};
    kube_pod_resources_visit(holders->pod_resources, mark_memory_device, &marking);
    kube_pod_resources_visit(holders->pod_resources, mark_device, &marking);
    for (size_t i = 0; i < holders->prepared->count; i++)
        mark_claim(&marking, &holders->prepared->claims[i]);
    for (size_t i = 0; i < holders->device_resources->count; i++) {
        const char *resource = holders->device_resources->items[i];
        if (is_memory_or_cores(&holders->config->names, resource))
            wait_for_kubelet(&marking, resource, NULL);
    }
}

static bool is_gpu_device(const char *pod, const char *resource, const char *id, void *context)
{
    (void)pod, (void)id;
    return is_gpu_resource(((const struct marking *)context)->holders->config, resource);
}

bool kube_holders_exist(const struct kube_holders *holders)
{
    return holders->prepared->count ||
           kube_pod_resources_visit(holders->pod_resources, is_gpu_device,
                                    &(struct marking){.holders = holders});
}
