#include "kube/node/allocate.h"

#include <inttypes.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/text.h"
#include "cap/terms.h"
#include "kube/node/cap_files.h"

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

static void add_cap(struct arena *arena, Kubelet__Allocation *allocation,
                    const struct kube_program *program, const struct kube_assignment *shares)
{
    static const char *const files[] = {KUBE_CAP_LIBRARY, KUBE_CAP_LIST};
    for (size_t i = 0; i < ARRAY_LEN(files); i++) {
        AUTO_FREE char *host_path = kube_cap_host_path(program, files[i]);
        Kubelet__Mount *mount = arena_message(arena, &kubelet__mount__descriptor);
        mount->container_path = arena_string(arena, files[i]);
        mount->host_path = arena_string(arena, host_path);
        mount->read_only = true;
        ARENA_APPEND(arena, allocation, mounts, mount);
    }
    /* A pod's containers share /dev/shm, so each needs a distinct account file. */
    uint64_t name;
    if (getrandom(&name, sizeof name, 0) != sizeof name)
        abort();
    AUTO_TEXT struct text terms = {0};
    for (size_t i = 0; i < shares->count; i++) {
        text_separate(&terms, ",");
        text_addf(&terms, "%s:%" PRId64 ":" CAP_SHARED_PREFIX "%016" PRIx64 "-%zu",
                  shares->shares[i].uuid, shares->shares[i].memory_mib, name, i);
    }
    add_variable(arena, allocation, CAP_VARIABLE "=%s", text_get(&terms));
}

Kubelet__Allocation *kube_allocate_shares(struct arena *arena, const struct kube_program *program,
                                          const struct kube_device_list *list,
                                          const struct kube_assignment *shares)
{
    AUTO_STRINGS struct strings uuids = {0};
    for (size_t i = 0; i < shares->count; i++)
        strings_add(&uuids, shares->shares[i].uuid);
    Kubelet__Allocation *allocation = deliver(arena, program->options, list, &uuids);

    int64_t least_mib = SIZE_MAX_MIB, least_milli = WHOLE_MILLI;
    for (size_t i = 0; i < shares->count; i++) {
        int64_t share_mib = shares->shares[i].memory_mib;
        int64_t card_mib = kube_device_list_unit(list, uuids.items[i])->memory_mib;
        add_variable(arena, allocation, "CUDA_DEVICE_MEMORY_LIMIT_%zu=%" PRId64 "m", i, share_mib);
        least_mib = MIN(least_mib, share_mib);
        least_milli = MIN(least_milli, MAX(share_mib * WHOLE_MILLI / card_mib, 1));
    }
    add_variable(arena, allocation, "CUDA_DEVICE_SM_LIMIT=%" PRId64, shares->shares->cores);
    add_variable(arena, allocation, "GPULOT_SHARE_MIB=%" PRId64, least_mib);
    add_variable(arena, allocation, "GPULOT_SHARE_FRACTION=%s", milli_label(least_milli).text);
    if (shares->shares->cores > 0 && shares->shares->cores < 100)
        add_variable(arena, allocation, "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE=%" PRId64,
                     shares->shares->cores);
    bool capped = program->config->shares.level == SHARE_CAP;
    add_variable(arena, allocation, "GPULOT_SHARE_ENFORCE=%s", capped ? "cap" : "none");
    if (capped)
        add_cap(arena, allocation, program, shares);
    return allocation;
}
