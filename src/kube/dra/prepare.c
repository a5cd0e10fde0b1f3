#include "kube/dra/prepare.h"

#include "base/log.h"
#include "kube/api/client.h"
#include "kube/common/object.h"
#include "kube/dra/allocation.h"
#include "kube/dra/cdi.h"

static void add_reply(struct arena *arena, Kubelet__Preparation *reply,
                      const struct kube_claim *claim, const struct kube_claimed_device *device,
                      const char *request, const struct kube_options *options)
{
    Kubelet__PreparedDevice *message = arena_message(arena, &kubelet__prepared_device__descriptor);
    AUTO_FREE char *host_id = xasprintf("%s=%s", options->cdi_kind, device->uuid);
    AUTO_FREE char *own_id = kube_cdi_id(claim, request);
    message->pool = arena_string(arena, options->node_name);
    message->device = arena_string(arena, device->name);
    ARENA_APPEND(arena, message, requests, arena_string(arena, request));
    if (claim->host_cdi)
        ARENA_APPEND(arena, message, cdi_ids, arena_string(arena, host_id));
    ARENA_APPEND(arena, message, cdi_ids, arena_string(arena, own_id));
    ARENA_APPEND(arena, reply, devices, message);
}

static int record(struct kube_device_state *state, const char *uid, const json_t *object,
                  struct kube_pool pool, struct error *err)
{
    const struct kube_options *options = state->program->options;
    AUTO_CLAIM struct kube_claim claim = {.uid = xstrdup(uid), .name = kube_object_name(object)};
    if (kube_allocation_read(&claim, object, pool, &state->list, err) < 0 ||
        kube_allocation_check(&claim, &state->prepared, &state->list, err) < 0)
        return -1;
    random_name(claim.cap_name);
    claim.host_cdi = options->listings & (KUBE_LIST_CDI_CRI | KUBE_LIST_CDI_ANNOTATIONS) ||
                     kube_cdi_host_has_cards(&claim, options);
    if (!claim.host_cdi)
        log_notice(
            "no CDI specification of %s names the cards of %s, so they reach only a pod that "
            "NVIDIA's container runtime starts",
            options->cdi_kind, claim.name);
    kube_prepared_add(&state->prepared, &claim);
    if (kube_device_state_save_prepared(state, err) == 0)
        return 0;
    kube_prepared_remove(&state->prepared, uid, &claim);
    return -1;
}

int kube_claim_prepare(struct kube_device_state *state, const char *uid, const json_t *object,
                       struct arena *arena, Kubelet__Preparation *reply, struct error *err)
{
    const struct kube_program *program = state->program;
    struct kube_pool pool = {program->config->kubernetes.dra_driver, program->options->node_name};
    if (!string_equal(kube_text(object, "metadata", "uid"), uid) || !kube_claim_uid_is_plain(uid))
        return error_set(err, ERROR_NOT_FOUND, "the claim of that name is not %.80s", uid);
    /* A claim whose pod was deleted by force can be allocated anew before the kubelet gives it
     * back. */
    const struct kube_claim *claim = kube_prepared_find(&state->prepared, uid);
    if (claim && !kube_allocation_matches(object, pool, claim) &&
        kube_claim_unprepare(state, uid, err) < 0)
        return -1;
    if (!kube_prepared_find(&state->prepared, uid) && record(state, uid, object, pool, err) < 0)
        return -1;
    claim = kube_prepared_find(&state->prepared, uid);
    if (kube_cdi_write(claim, program, err) < 0)
        return -1;
    for (size_t i = 0; i < claim->device_count; i++)
        add_reply(arena, reply, claim, &claim->devices[i], claim->devices[i].request,
                  program->options);
    /* The kubelet gives this last one only to a container that names no request. */
    if (kube_cdi_has_all_requests(claim))
        add_reply(arena, reply, claim, claim->devices, KUBE_ALL_REQUESTS, program->options);
    return 0;
}

int kube_claim_unprepare(struct kube_device_state *state, const char *uid, struct error *err)
{
    if (!kube_prepared_find(&state->prepared, uid))
        return 0;
    if (kube_cdi_remove(uid, state->program, err) < 0)
        return -1;
    AUTO_CLAIM struct kube_claim claim = {0};
    kube_prepared_remove(&state->prepared, uid, &claim);
    if (kube_device_state_save_prepared(state, err) == 0)
        return 0;
    kube_prepared_add(&state->prepared, &claim);
    return -1;
}

char *kube_claim_path(const char *name)
{
    return kube_namespaced_path("/apis/resource.k8s.io/v1", "resourceclaims", name, "");
}
