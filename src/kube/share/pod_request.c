#include "kube/share/pod_request.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/text.h"
#include "kube/common/object.h"
#include "kube/common/quantity.h"

#define MEMORY_MAX_MIB (INT64_C(1) << 21)
#define WISH_MAX_ITEMS 256
#define HAMI_PRIORITY "nvidia.com/priority"

/* One quantity, which may go by several names. */
struct amount {
    const struct strings *names;
    int64_t max;
    const char *unit;
    int64_t *value;
    const char *name; /* the one that was found */
};

static int read_amount(const json_t *limits, struct amount *amount, struct error *err)
{
    for (size_t i = 0; i < amount->names->count; i++) {
        const char *name = amount->names->items[i], *text = json_get_string(limits, name, NULL);
        if (!text)
            continue;
        if (amount->name)
            return error_set(err, ERROR_INVALID, "give %s or %s, not both", amount->name, name);
        amount->name = name;
        *amount->value = kube_quantity_parse(text, amount->max);
        if (*amount->value == UNKNOWN)
            return error_set(err, ERROR_INVALID,
                             "%s is '%.40s'; give a plain number of %s, up to %" PRId64, name, text,
                             amount->unit, amount->max);
    }
    return 0;
}

bool kube_resource_is_nvidias(const char *name)
{
    return string_equal(name, KUBE_WHOLE_RESOURCE) ||
           string_equal(name, KUBE_WHOLE_RESOURCE ".shared") ||
           string_starts(name, "nvidia.com/mig-");
}

/* Each plugin would set NVIDIA_VISIBLE_DEVICES, and one would be lost. */
static const char *other_cards(json_t *limits, const char *count_name)
{
    const char *name;
    json_t *value;
    json_object_foreach (limits, name, value) {
        if (kube_resource_is_nvidias(name) && !(count_name && string_equal(name, count_name)) &&
            !string_equal(json_get_string(limits, name, "0"), "0"))
            return name;
    }
    return NULL;
}

/* Leaves `cards` at 0 if the container asks for no share. */
static int read_ask(json_t *limits, const struct kube_names *names, struct kube_ask *ask,
                    struct error *err)
{
    struct amount amounts[] = {
        {&names->count, NODE_MAX_GPUS, "cards", &ask->cards, NULL},
        {&names->memory, MEMORY_MAX_MIB, "MiB", &ask->memory_mib, NULL},
        {&names->memory_percent, 100, "percent", &ask->memory_percent, NULL},
        {&names->cores, 100, "percent", &ask->cores, NULL},
    };
    for (size_t i = 0; i < ARRAY_LEN(amounts); i++) {
        if (read_amount(limits, &amounts[i], err) < 0)
            return -1;
    }
    ask->count_name = amounts[0].name;
    ask->memory_name = amounts[1].name;
    if (!ask->cards && (ask->memory_mib || ask->memory_percent || ask->cores)) {
        if (ask->count_name)
            return error_set(err, ERROR_INVALID, "memory and cores need a card, and %s is 0",
                             ask->count_name);
        ask->cards = 1;
    }
    if (ask->memory_mib && ask->memory_percent)
        return error_set(err, ERROR_INVALID, "give %s or %s, not both", amounts[1].name,
                         amounts[2].name);
    const char *other = ask->cards ? other_cards(limits, ask->count_name) : NULL;
    return other ? error_set(err, ERROR_INVALID, "ask for shares or %.80s, not both", other) : 0;
}

static int read_containers(struct kube_pod_request *wanted, const json_t *containers, bool init,
                           const struct kube_names *names, struct error *err)
{
    size_t place;
    json_t *container;
    json_array_foreach (containers, place, container) {
        struct kube_ask ask = {.stage = init ? KUBE_STAGE_INIT : KUBE_STAGE_MAIN, .place = place};
        if (init && string_equal(json_get_string(container, "restartPolicy", ""), "Always"))
            ask.stage = KUBE_STAGE_SIDECAR;
        STRING_COPY(ask.container, json_get_string(container, "name", ""));
        if (read_ask(kube_field(container, "resources", "limits"), names, &ask, err) < 0)
            return error_wrap(err, "container %s", ask.container);
        if (ask.cards && wanted->ask_count == KUBE_MAX_ASKS)
            return error_set(err, ERROR_INVALID, "over %d containers ask for shares",
                             KUBE_MAX_ASKS);
        if (ask.cards)
            *ARRAY_PUSH(wanted->asks, wanted->ask_count) = ask;
    }
    return 0;
}

int kube_pod_request_read(struct kube_pod_request *wanted, const json_t *pod,
                          const struct kube_names *names, struct error *err)
{
    if (read_containers(wanted, kube_field(pod, "spec", "initContainers"), true, names, err) < 0)
        return -1;
    return read_containers(wanted, kube_field(pod, "spec", "containers"), false, names, err);
}

static int read_list(const json_t *pod, const char *key, struct strings *list, struct error *err)
{
    AUTO_STRINGS struct strings items = {0};
    strings_split(&items, kube_annotation(pod, key), ',');
    if (items.count > WISH_MAX_ITEMS)
        return error_set(err, ERROR_INVALID, "%s lists over %d items", key, WISH_MAX_ITEMS);
    for (size_t i = 0; i < items.count; i++) {
        if (*items.items[i])
            strings_add(list, items.items[i]);
    }
    return 0;
}

static int refuse_unsupported(const json_t *pod, struct error *err)
{
    static const struct {
        const char *key, *harmless;
    } wishes[] = {
        {"volcano.sh/vgpu-mode", "hami-core"},
        {"nvidia.com/vgpu-mode", "hami-core"},
        {"nvidia.com/numa-bind", "false"},
        {"hami.io/device-scoring-weights", ""},
    };
    for (size_t i = 0; i < ARRAY_LEN(wishes); i++) {
        const char *value = kube_annotation(pod, wishes[i].key);
        if (*value && !string_equal(value, wishes[i].harmless))
            return error_set(err, ERROR_INVALID, "the annotation %s: %.80s is not supported",
                             wishes[i].key, value);
    }
    size_t i;
    json_t *container;
    json_array_foreach (kube_field(pod, "spec", "containers"), i, container) {
        if (json_object_get(kube_field(container, "resources", "limits"), HAMI_PRIORITY))
            return error_set(err, ERROR_INVALID,
                             "the resource " HAMI_PRIORITY " is not supported, since gpulot does "
                             "not throttle kernels; use priorityClassName");
    }
    return 0;
}

static int read_policy(const json_t *pod, const char *key, enum policy *policy, struct error *err)
{
    const char *text = kube_annotation(pod, key);
    return *text && policy_parse(text, policy, err) < 0 ? error_wrap(err, "the annotation %s", key)
                                                        : 0;
}

int kube_pod_request_read_annotations(struct kube_pod_request *wanted, const json_t *pod,
                                      struct error *err)
{
    if (read_policy(pod, KUBE_HAMI_CARD_POLICY_KEY, &wanted->policy, err) < 0 ||
        read_policy(pod, KUBE_POLICY_KEY, &wanted->policy, err) < 0)
        return -1;
    wanted->node_policy = wanted->policy;
    if (read_policy(pod, KUBE_HAMI_NODE_POLICY_KEY, &wanted->node_policy, err) < 0)
        return -1;
    const struct {
        const char *key;
        struct strings *list;
    } lists[] = {
        {"nvidia.com/use-gputype", &wanted->use_models},
        {"nvidia.com/nouse-gputype", &wanted->avoid_models},
        {"volcano.sh/vgpu-use-gpuuuid", &wanted->use_uuids},
        {"volcano.sh/vgpu-nouse-gpuuuid", &wanted->avoid_uuids},
        {KUBE_HAMI_USE_UUIDS_KEY, &wanted->use_uuids},
        {KUBE_HAMI_AVOID_UUIDS_KEY, &wanted->avoid_uuids},
    };
    for (size_t i = 0; i < ARRAY_LEN(lists); i++) {
        if (read_list(pod, lists[i].key, lists[i].list, err) < 0)
            return -1;
    }
    return refuse_unsupported(pod, err);
}

int kube_pod_request_check_counts(const struct kube_pod_request *wanted,
                                  const struct kube_names *names, struct error *err)
{
    for (size_t i = 0; i < wanted->ask_count; i++) {
        if (!wanted->asks[i].count_name)
            return error_set(err, ERROR_INVALID,
                             "container %s asks for memory or cores and no card, so it would get "
                             "none; add %s: 1",
                             wanted->asks[i].container, names->count.items[0]);
    }
    return 0;
}

void kube_pod_request_clear(struct kube_pod_request *wanted)
{
    free(wanted->asks);
    strings_clear(&wanted->use_models);
    strings_clear(&wanted->avoid_models);
    strings_clear(&wanted->use_uuids);
    strings_clear(&wanted->avoid_uuids);
    *wanted = (struct kube_pod_request){0};
}

int64_t kube_ask_memory_mib(const struct kube_ask *ask, int64_t card_mib)
{
    if (ask->memory_mib)
        return ask->memory_mib;
    return ask->memory_percent ? MAX(card_mib * ask->memory_percent / 100, 1) : card_mib;
}

struct request *kube_ask_request(const struct kube_ask *ask, enum policy policy)
{
    struct request *request = request_new();
    request->policy = policy;
    request->groups->gpus = (int)ask->cards;
    struct card_needs *cards = &request->groups->cards;
    cards->share.mib = ask->memory_mib;
    if (!ask->memory_mib)
        cards->memory_milli = (int)kube_ask_memory_mib(ask, WHOLE_MILLI);
    cards->compute_milli = (int)ask->cores * (WHOLE_MILLI / 100);
    return request;
}
