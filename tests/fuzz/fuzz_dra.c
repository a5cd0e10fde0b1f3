/* DRA: the kubelet's messages, a ResourceClaim, and the stored claims. What is accepted must fit
 * the cards, and must read back from its stored form. */
#include "fuzz.h"
#include "kube/device/pod_resources.h"
#include "kube/dra/allocation.h"
#include "kube/dra/cdi.h"
#include "kubelet.pb-c.h"

static const char settings[] = "shares: {enforce: cap}\n"
                               "kubernetes: {cards: [{uuid: GPU-0, use: dra}, {use: dra-shared}]}";

static void try_messages(const uint8_t *bytes, size_t length)
{
    Kubelet__Claims *claims = kubelet__claims__unpack(NULL, length, bytes);
    for (size_t i = 0; claims && i < claims->n_claims; i++)
        CHECK(!kube_claim_uid_is_plain(claims->claims[i]->uid) ||
              !strpbrk(claims->claims[i]->uid, "/."));
    kubelet__claims__free_unpacked(claims, NULL);
    kubelet__registration_status__free_unpacked(
        kubelet__registration_status__unpack(NULL, length, bytes), NULL);
    Kubelet__Pods *pods = kubelet__pods__unpack(NULL, length, bytes);
    if (pods)
        json_decref(kube_pod_resources_of(pods));
    kubelet__pods__free_unpacked(pods, NULL);
}

static void try_stored(json_t *stored, const struct kube_program *program, bool must_read,
                       struct error *err)
{
    AUTO(kube_prepared_clear) struct kube_prepared prepared = {0};
    bool read = accepted(kube_prepared_from_json(&prepared, stored, err) == 0, err);
    AUTO_JSON json_t *again = must_read ? kube_prepared_to_json(&prepared) : NULL;
    CHECK(!must_read || (read && json_equal(stored, again)));
    for (size_t i = 0; read && i < prepared.count; i++) {
        AUTO_JSON json_t *spec = kube_cdi_spec(&prepared.claims[i], program);
        CHECK(json_array_size(json_object_get(spec, "devices")) > 0);
    }
}

static void try_claim(const json_t *object, const struct kube_device_list *list,
                      const struct kube_program *program, struct error *err)
{
    AUTO(kube_prepared_clear) struct kube_prepared prepared = {0};
    AUTO_CLAIM struct kube_claim claim = {.uid = xstrdup("uid"), .name = xstrdup("lab/claim")};
    struct kube_pool pool = {"d", "p"};
    if (!accepted(kube_allocation_read(&claim, object, pool, list, err) == 0, err) ||
        !accepted(kube_allocation_check(&claim, &prepared, list, err) == 0, err))
        return;
    int64_t wholes = 0, memory_mib = 0;
    for (size_t i = 0; i < claim.device_count; i++) {
        wholes += !claim.devices[i].admin && claim.devices[i].use == KUBE_USE_DRA;
        memory_mib += claim.devices[i].admin ? 0 : claim.devices[i].memory_mib;
    }
    CHECK(wholes <= 1 && memory_mib <= list->units[1].memory_mib);
    kube_prepared_add(&prepared, &claim);
    AUTO_JSON json_t *stored = kube_prepared_to_json(&prepared);
    try_stored(stored, program, true, err);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    static const struct kube_options options = {.host_state_folder = "/state"};
    static struct kube_program program = {.options = &options};
    static struct kube_device_list list;
    if (!program.config) {
        struct node *node = node_new("n", 2);
        for (size_t i = 0; i < node->gpu_count; i++) {
            snprintf(node->gpus[i].uuid, GPU_UUID_SIZE, "GPU-%zu", i);
            node->gpus[i].memory_mib = 10000;
        }
        program.config = config_parse(settings, NULL);
        list = kube_device_list_make(node, &options, &program.config->kubernetes);
        node_free(node);
        CHECK(list.count == 2 && !*list.units[0].fault && !*list.units[1].fault);
    }
    try_messages(bytes, length);
    struct error err = {0};
    AUTO_JSON json_t *value = json_loadb((const char *)bytes, length, JSON_ALLOW_NUL, NULL);
    try_claim(value, &list, &program, &err);
    try_stored(value, &program, false, &err);
    return 0;
}
