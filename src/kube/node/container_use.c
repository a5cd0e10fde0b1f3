#include "kube/node/container_use.h"

#include "base/alloc.h"
#include "base/file.h"
#include "kube/device/accounts.h"
#include "kube/device/pod_resources.h"

#define CGROUP_MAX_BYTES (64 << 10)

/* A running container, and its pod. */
struct owner {
    const struct kube_node_pod *pod;
    const struct kube_running_container *container;
};

struct kube_container_use *kube_container_uses_find(const struct kube_container_uses *uses,
                                                    const char *container_id, const char *uuid)
{
    for (struct kube_container_use *use = uses->items; use && use < uses->items + uses->count;
         use++) {
        if (string_equal(use->container.id, container_id) && string_equal(use->uuid, uuid))
            return use;
    }
    return NULL;
}

/* Finds or adds it. A new one has `share_mib`. */
static struct kube_container_use *use_of(struct kube_container_uses *uses, struct owner owner,
                                         const char *uuid, int64_t share_mib)
{
    struct kube_container_use *use = kube_container_uses_find(uses, owner.container->id, uuid);
    if (use)
        return use;
    use = ARRAY_PUSH(uses->items, uses->count);
    *use = (struct kube_container_use){
        .container = *owner.container, .share_mib = share_mib, .used_mib = UNKNOWN};
    STRING_COPY(use->pod, owner.pod->name);
    STRING_COPY(use->pod_uid, owner.pod->uid);
    STRING_COPY(use->uuid, uuid);
    return use;
}

/* `memory_mib` is UNKNOWN for a card that it has whole. */
static void add_holding(struct kube_container_uses *uses, struct owner owner, const char *uuid,
                        int64_t memory_mib)
{
    struct kube_container_use *use = use_of(uses, owner, uuid, 0);
    bool unlimited = memory_mib == UNKNOWN || use->share_mib == UNKNOWN;
    use->share_mib = unlimited ? UNKNOWN : use->share_mib + memory_mib;
}

/* The kubelet does not say which of a claim's requests a container has, so it has them all here. */
static void add_claims(struct kube_container_uses *uses, struct owner owner,
                       const struct kube_prepared *prepared, const json_t *ids)
{
    AUTO_STRINGS struct strings names = {0};
    json_to_strings(json_object_get(owner.pod->init_claims, owner.container->name), &names);
    for (size_t i = 0; i < json_array_size(ids); i++) {
        AUTO_FREE char *name =
            kube_pod_resources_claim(owner.pod->name, json_string_value(json_array_get(ids, i)));
        strings_add(&names, name);
    }
    for (size_t i = 0; i < prepared->count; i++) {
        const struct kube_claim *claim = &prepared->claims[i];
        bool has_claim = strings_contain(&names, claim->name);
        for (size_t j = 0; has_claim && j < claim->device_count; j++) {
            const struct kube_claimed_device *device = &claim->devices[j];
            bool share = device->use == KUBE_USE_DRA_SHARED && !device->admin;
            add_holding(uses, owner, device->uuid, share ? device->memory_mib : UNKNOWN);
        }
    }
}

static void add_holdings(struct kube_container_uses *uses, struct owner owner,
                         const struct kube_device_state *state,
                         const struct kube_assignment *shares)
{
    for (size_t i = 0; i < shares->count; i++) {
        const struct kube_share *share = &shares->shares[i];
        if (string_equal(owner.pod->wanted.asks[share->ask].container, owner.container->name))
            add_holding(uses, owner, share->uuid, share->memory_mib);
    }
    json_t *held = json_object_get(json_object_get(state->pod_resources, owner.pod->name),
                                   owner.container->name),
           *ids;
    const char *resource;
    add_claims(uses, owner, &state->prepared, json_object_get(held, KUBE_CLAIM_KIND));
    json_object_foreach (held, resource, ids) {
        for (size_t i = 0; kube_resource_is_nvidias(resource) && i < json_array_size(ids); i++) {
            const struct kube_unit *unit = kube_device_list_find(
                &state->list, resource, json_string_value(json_array_get(ids, i)));
            if (unit && unit->use != KUBE_USE_SHARED)
                add_holding(uses, owner, unit->uuid, UNKNOWN);
        }
    }
}

/* A container can name the cgroups below its own as it likes, so the first id in the path counts.
 */
static struct owner find_owner(const struct kube_pods *pods, pid_t pid)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/cgroup", pid);
    AUTO_TEXT struct text cgroups = {0};
    struct owner owner = {0};
    const char *first = NULL;
    if (file_read(path, CGROUP_MAX_BYTES, &cgroups, NULL) < 0)
        return owner;
    for (size_t i = 0; i < pods->count; i++) {
        const struct kube_node_pod *pod = &pods->items[i];
        for (size_t j = 0; j < pod->container_count; j++) {
            const char *found = strstr(text_get(&cgroups), pod->containers[j].id);
            if (!found || (first && first < found))
                continue;
            first = found;
            owner = (struct owner){pod, &pod->containers[j]};
        }
    }
    return owner;
}

static const char *unit_uuid_of(const struct kube_device_list *list, const struct gpu *gpu,
                                const struct gpu_process *process)
{
    for (size_t i = 0; i < gpu->slice_count; i++) {
        const struct mig_slice *slice = &gpu->slices[i];
        if (slice->gpu_instance == process->gpu_instance &&
            slice->compute_instance == process->compute_instance &&
            kube_device_list_unit(list, slice->uuid))
            return slice->uuid;
    }
    return gpu->uuid;
}

static bool has_shares(const struct kube_container_uses *uses, struct owner owner)
{
    for (size_t i = 0; i < uses->count; i++) {
        if (uses->items[i].share_mib > 0 &&
            string_equal(uses->items[i].container.id, owner.container->id))
            return true;
    }
    return false;
}

static void add_process(struct kube_container_uses *uses, const struct kube_device_state *state,
                        const struct gpu *gpu, const struct gpu_process *listed)
{
    /* Identify it first: if its pid is then reused, no signal goes astray. */
    struct process process = process_identify(listed->pid);
    struct owner owner = find_owner(&state->pods, listed->pid);
    if (!process.pid || !owner.pod)
        return;
    const char *uuid = unit_uuid_of(&state->list, gpu, listed);
    /* A process whose slice is not known may well be on its own. */
    bool placed = !gpu->slice_count || uuid != gpu->uuid;
    struct kube_container_use *use =
        use_of(uses, owner, uuid, placed && has_shares(uses, owner) ? 0 : UNKNOWN);
    *ARRAY_PUSH(use->processes, use->process_count) = process;
    if (listed->memory_mib != UNKNOWN)
        use->used_mib = MAX(use->used_mib, 0) + listed->memory_mib;
}

struct kube_container_uses kube_container_uses_measure(const struct kube_device_state *state)
{
    struct kube_container_uses uses = {0};
    for (size_t i = 0; i < state->pods.count; i++) {
        const struct kube_node_pod *pod = &state->pods.items[i];
        AUTO_ASSIGNMENT struct kube_assignment shares = {0};
        kube_accounts_shares(state->accounts, pod, &state->list, &shares);
        for (size_t j = 0; j < pod->container_count; j++)
            add_holdings(&uses, (struct owner){pod, &pod->containers[j]}, state, &shares);
    }
    const struct node *node = state->cards.node;
    for (size_t i = 0; i < node->gpu_count; i++) {
        for (size_t j = 0; j < node->gpus[i].process_count; j++)
            add_process(&uses, state, &node->gpus[i], &node->gpus[i].processes[j]);
    }
    return uses;
}

void kube_container_uses_clear(struct kube_container_uses *uses)
{
    for (size_t i = 0; i < uses->count; i++)
        free(uses->items[i].processes);
    free(uses->items);
    *uses = (struct kube_container_uses){0};
}
