#include "kube/node/allocate.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/random.h"
#include "base/text.h"
#include "kube/device/cap_files.h"
#include "kube/device/variables.h"

/* NVIDIA's runtime takes the names in this folder for the container's cards. */
#define MOUNT_FOLDER "/var/run/nvidia-container-devices"

static Kubelet__Pair *pair_new(struct arena *arena, const char *key, const char *value)
{
    Kubelet__Pair *pair = arena_message(arena, &kubelet__pair__descriptor);
    pair->key = arena_string(arena, key);
    pair->value = arena_string(arena, value);
    return pair;
}

static PRINTF(3, 4) void add_variable(struct arena *arena, Kubelet__Allocation *allocation,
                                      const char *format, ...)
{
    AUTO_TEXT struct text text = {0};
    va_list arguments;
    va_start(arguments, format);
    text_addv(&text, format, arguments);
    va_end(arguments);
    char *value = text.data, *name = strsep(&value, "=");
    ARENA_APPEND(arena, allocation, variables, pair_new(arena, name, value));
}

static void add_device_node(struct arena *arena, Kubelet__Allocation *allocation, const char *root,
                            const char *path)
{
    AUTO_FREE char *host_path = xasprintf("%s%s", string_equal(root, "/") ? "" : root, path);
    Kubelet__DeviceNode *node = arena_message(arena, &kubelet__device_node__descriptor);
    node->container_path = arena_string(arena, path);
    node->host_path = arena_string(arena, host_path);
    node->permissions = "rw";
    ARENA_APPEND(arena, allocation, device_nodes, node);
}

static void add_device_nodes(struct arena *arena, Kubelet__Allocation *allocation,
                             const struct kube_options *options,
                             const struct kube_device_list *list, const struct strings *uuids)
{
    /* These exist only once their modules are loaded, and naming an absent one fails the pod. */
    static const char *const optional[] = {"/dev/nvidia-uvm", "/dev/nvidia-uvm-tools",
                                           "/dev/nvidia-modeset"};
    add_device_node(arena, allocation, options->device_root, "/dev/nvidiactl");
    for (size_t i = 0; i < ARRAY_LEN(optional); i++) {
        AUTO_FREE char *mounted = xasprintf("%s%s", options->container_driver_root, optional[i]);
        if (access(mounted, F_OK) == 0 || access(optional[i], F_OK) == 0)
            add_device_node(arena, allocation, options->device_root, optional[i]);
    }
    for (size_t i = 0; i < uuids->count; i++) {
        const struct kube_unit *unit = kube_device_list_unit(list, uuids->items[i]);
        AUTO_FREE char *path = xasprintf("/dev/nvidia%d", unit->minor);
        add_device_node(arena, allocation, options->device_root, path);
    }
}

static void add_mounts(struct arena *arena, Kubelet__Allocation *allocation,
                       const struct strings *names)
{
    for (size_t i = 0; i < names->count; i++) {
        AUTO_FREE char *path = xasprintf(MOUNT_FOLDER "/%s", names->items[i]);
        Kubelet__Mount *mount = arena_message(arena, &kubelet__mount__descriptor);
        mount->container_path = arena_string(arena, path);
        mount->host_path = "/dev/null";
        ARENA_APPEND(arena, allocation, mounts, mount);
    }
}

static void add_cdi(struct arena *arena, Kubelet__Allocation *allocation,
                    const struct kube_options *options, const struct strings *names)
{
    AUTO_TEXT struct text all = {0};
    for (size_t i = 0; i < names->count; i++) {
        AUTO_FREE char *name = xasprintf("%s=%s", options->cdi_kind, names->items[i]);
        text_separate(&all, ",");
        text_add(&all, name);
        Kubelet__CdiDevice *device = arena_message(arena, &kubelet__cdi_device__descriptor);
        device->name = arena_string(arena, name);
        if (options->listings & KUBE_LIST_CDI_CRI)
            ARENA_APPEND(arena, allocation, cdi_devices, device);
    }
    /* The kubelet keeps one value for a key, and a container may have two of our resources. */
    AUTO_FREE char *key = xasprintf("%sgpulot_%016" PRIx64, options->cdi_annotation_prefix,
                                    bytes_hash(text_get(&all), all.length));
    if (options->listings & KUBE_LIST_CDI_ANNOTATIONS)
        ARENA_APPEND(arena, allocation, annotations, pair_new(arena, key, text_get(&all)));
}

static Kubelet__Allocation *deliver(struct arena *arena, const struct kube_options *options,
                                    const struct kube_device_list *list,
                                    const struct strings *uuids)
{
    Kubelet__Allocation *allocation = arena_message(arena, &kubelet__allocation__descriptor);
    AUTO_STRINGS struct strings names = {0};
    for (size_t i = 0; i < uuids->count; i++) {
        const struct kube_unit *unit = kube_device_list_unit(list, uuids->items[i]);
        strings_add(&names, options->ids_by_index ? unit->index : unit->uuid);
    }
    AUTO_FREE char *all_uuids = strings_join(uuids, ",");
    AUTO_FREE char *all_names = strings_join(&names, ",");
    /* CUDA's images set this to "all", so it is replaced even where CDI does the work. */
    const char *visible = options->listings & KUBE_LIST_ENVVAR ? all_names : "void";
    if (options->listings & KUBE_LIST_VOLUME_MOUNTS) {
        visible = MOUNT_FOLDER;
        add_mounts(arena, allocation, &names);
    }
    add_variable(arena, allocation, "NVIDIA_VISIBLE_DEVICES=%s", visible);
    add_variable(arena, allocation, "GPULOT_GPUS=%s", all_uuids);
    add_cdi(arena, allocation, options, &names);
    if (options->pass_device_specs)
        add_device_nodes(arena, allocation, options, list, uuids);
    return allocation;
}

static int gather(const struct kube_options *options, const struct kube_device_list *list,
                  const char *resource, const Kubelet__Ids *ids, struct strings *uuids,
                  struct error *err)
{
    for (size_t i = 0; i < ids->n_ids; i++) {
        const struct kube_unit *unit = kube_device_list_find(list, resource, ids->ids[i]);
        if (!unit)
            return error_set(err, ERROR_NOT_FOUND, "%s has no device '%.120s'", resource,
                             ids->ids[i]);
        if (*unit->fault && !unit->only_slow)
            return error_set(err, ERROR_BUSY, "%s cannot be used: %s", unit->uuid, unit->fault);
        if (unit->use == KUBE_USE_TIME_SLICED && ids->n_ids > 1 &&
            options->time_slicing.refuse_several)
            return error_set(err, ERROR_REFUSED, "%s is time-sliced, so ask for 1 of it, not %zu",
                             resource, ids->n_ids);
        if (!strings_contain(uuids, unit->uuid))
            strings_add(uuids, unit->uuid);
    }
    return uuids->count ? 0 : error_set(err, ERROR_INVALID, "no device was named");
}

Kubelet__Allocation *kube_allocate_devices(struct arena *arena, const struct kube_options *options,
                                           const struct kube_device_list *list,
                                           const char *resource, const Kubelet__Ids *ids,
                                           struct error *err)
{
    AUTO_STRINGS struct strings uuids = {0};
    if (gather(options, list, resource, ids, &uuids, err) < 0)
        return NULL;
    return deliver(arena, options, list, &uuids);
}

static void add_cap_files(struct arena *arena, Kubelet__Allocation *allocation,
                          const struct kube_program *program)
{
    for (const char *const *file = kube_cap_files; *file; file++) {
        AUTO_FREE char *host_path = kube_cap_host_path(program, *file);
        Kubelet__Mount *mount = arena_message(arena, &kubelet__mount__descriptor);
        mount->container_path = arena_string(arena, *file);
        mount->host_path = arena_string(arena, host_path);
        mount->read_only = true;
        ARENA_APPEND(arena, allocation, mounts, mount);
    }
}

Kubelet__Allocation *kube_allocate_shares(struct arena *arena, const struct kube_program *program,
                                          const struct kube_device_list *list,
                                          const struct kube_assignment *shares)
{
    AUTO_STRINGS struct strings uuids = {0}, variables = {0};
    AUTO_FREE struct kube_portion *portions = xcalloc(shares->count, sizeof *portions);
    for (size_t i = 0; i < shares->count; i++) {
        const struct kube_share *share = &shares->shares[i];
        strings_add(&uuids, share->uuid);
        portions[i] = (struct kube_portion){share->uuid, share->memory_mib,
                                            kube_device_list_unit(list, share->uuid)->memory_mib,
                                            share->cores};
    }
    Kubelet__Allocation *allocation = deliver(arena, program->options, list, &uuids);
    /* A pod's containers share /dev/shm, so each needs a distinct account file. */
    char cap_name[RANDOM_NAME_SIZE];
    random_name(cap_name);
    kube_share_variables(&variables, program, portions, shares->count, cap_name);
    for (size_t i = 0; i < variables.count; i++)
        add_variable(arena, allocation, "%s", variables.items[i]);
    if (kube_shares_are_capped(program))
        add_cap_files(arena, allocation, program);
    return allocation;
}
