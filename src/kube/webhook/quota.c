#include "kube/webhook/quota.h"

#include <inttypes.h>

#include "base/text.h"
#include "kube/common/object.h"
#include "kube/common/quantity.h"
#include "kube/share/assignment.h"
#include "kube/share/volcano.h"

static const char *const amount_keys[KUBE_QUANTITIES] = {"cards", "memory_mib", "cores"};
static const char *const units[KUBE_QUANTITIES] = {"cards", "MiB", "cores"};

static int64_t amount_of(const struct kube_ask *ask, enum kube_quantity quantity, int64_t card_mib,
                         bool for_volcano)
{
    /* By default Volcano books the whole card for a percentage. */
    if (quantity == KUBE_MEMORY_MIB)
        return ask->cards *
               (for_volcano && !ask->memory_mib ? card_mib : kube_ask_memory_mib(ask, card_mib));
    return ask->cards * (quantity == KUBE_CORES ? ask->cores : 1);
}

/* Init containers run one at a time, beside only the sidecars. */
static int64_t peak_of(const struct kube_pod_request *wanted, enum kube_quantity quantity,
                       int64_t card_mib, bool for_volcano)
{
    int64_t sidecars = 0, mains = 0, init = 0;
    for (const struct kube_ask *ask = wanted->asks; ask < wanted->asks + wanted->ask_count; ask++) {
        if (quantity == KUBE_MEMORY_MIB && !ask->memory_mib && card_mib == UNKNOWN)
            return UNKNOWN;
        int64_t amount = amount_of(ask, quantity, card_mib, for_volcano);
        if (ask->stage == KUBE_STAGE_INIT)
            init = MAX(init, amount);
        else
            *(ask->stage == KUBE_STAGE_MAIN ? &mains : &sidecars) += amount;
    }
    return sidecars + MAX(mains, init);
}

bool kube_usage_of(struct kube_usage *usage, const json_t *pod, const struct kube_config *config,
                   int64_t largest_card_mib)
{
    AUTO_POD_REQUEST struct kube_pod_request wanted = {0};
    if (kube_pod_request_read(&wanted, pod, &config->names, NULL) < 0 || !wanted.ask_count)
        return false;
    bool for_volcano = kube_scheduler_is_volcano(config, kube_text(pod, "spec", "schedulerName"));
    *usage = (struct kube_usage){
        .has_deadline = json_is_integer(kube_field(pod, "spec", "activeDeadlineSeconds")),
        .best_effort = string_equal(kube_text(pod, "status", "qosClass"), "BestEffort")};
    STRING_COPY(usage->priority_class, kube_text(pod, "spec", "priorityClassName"));
    for (enum kube_quantity quantity = 0; quantity < KUBE_QUANTITIES; quantity++)
        usage->amounts[quantity] = peak_of(&wanted, quantity, largest_card_mib, for_volcano);

    AUTO_LOADS struct kube_loads loads = {0};
    if (!*kube_text(pod, "status", "startTime") || !kube_loads_of_pod(&loads, pod, &wanted))
        return true;
    int64_t granted_mib = 0;
    for (size_t i = 0; i < loads.count; i++)
        granted_mib += loads.cards[i].memory_mib;
    if (granted_mib > 0)
        usage->amounts[KUBE_MEMORY_MIB] = MIN(granted_mib, SIZE_MAX_MIB);
    return true;
}

json_t *kube_usage_to_json(const struct kube_usage *usage)
{
    json_t *value =
        json_pack("{so sb sb}", "priority_class", json_from_bytes(usage->priority_class),
                  "has_deadline", usage->has_deadline, "best_effort", usage->best_effort);
    for (size_t i = 0; i < KUBE_QUANTITIES; i++)
        json_object_set_new(value, amount_keys[i], json_known(usage->amounts[i]));
    return value;
}

struct kube_usage kube_usage_from_json(const json_t *value)
{
    struct kube_usage usage = {.has_deadline = json_get_bool(value, "has_deadline"),
                               .best_effort = json_get_bool(value, "best_effort")};
    JSON_COPY_BYTES(usage.priority_class, value, "priority_class");
    for (size_t i = 0; i < KUBE_QUANTITIES; i++)
        usage.amounts[i] = MIN(json_get_integer(value, amount_keys[i], UNKNOWN), SIZE_MAX_MIB);
    return usage;
}

/* What a key of `hard` limits, or KUBE_QUANTITIES. HAMi's users write the `limits.` form. */
static enum kube_quantity quantity_limited_by(const char *key, const struct kube_names *names)
{
    static const char *const prefixes[] = {"requests.", "limits.", ""};
    const struct strings *lists[KUBE_QUANTITIES] = {&names->count, &names->memory, &names->cores};
    for (size_t i = 0; i < ARRAY_LEN(prefixes); i++) {
        for (enum kube_quantity quantity = 0; quantity < KUBE_QUANTITIES; quantity++) {
            if (string_starts(key, prefixes[i]) &&
                strings_contain(lists[quantity], key + strlen(prefixes[i])))
                return quantity;
        }
    }
    return KUBE_QUANTITIES;
}

bool kube_quotas_limit_shares(const json_t *quotas, const struct kube_names *names)
{
    size_t i;
    json_t *quota, *value;
    const char *key;
    json_array_foreach (quotas, i, quota) {
        json_object_foreach (kube_field(quota, "spec", "hard"), key, value) {
            if (quantity_limited_by(key, names) != KUBE_QUANTITIES)
                return true;
        }
    }
    return false;
}

/* A scope that we do not know covers every pod, so that no quota is passed by. */
static bool is_in_scope(const struct kube_usage *usage, const char *scope, const char *operation,
                        const json_t *values)
{
    if (string_equal(scope, "Terminating") || string_equal(scope, "NotTerminating"))
        return usage->has_deadline != string_starts(scope, "Not");
    if (string_equal(scope, "BestEffort") || string_equal(scope, "NotBestEffort"))
        return usage->best_effort != string_starts(scope, "Not");
    if (!string_equal(scope, "PriorityClass"))
        return true;
    return kube_operator_holds(operation, *usage->priority_class ? usage->priority_class : NULL,
                               values);
}

static bool covers(const json_t *quota, const struct kube_usage *usage)
{
    size_t i;
    json_t *item;
    json_array_foreach (kube_field(quota, "spec", "scopes"), i, item) {
        if (json_is_string(item) && !is_in_scope(usage, json_string_value(item), "Exists", NULL))
            return false;
    }
    json_array_foreach (
        json_object_get(kube_field(quota, "spec", "scopeSelector"), "matchExpressions"), i, item) {
        if (!is_in_scope(usage, json_get_string(item, "scopeName", ""),
                         json_get_string(item, "operator", ""), json_object_get(item, "values")))
            return false;
    }
    return true;
}

static int check_limit(const json_t *quota, const char *key, enum kube_quantity quantity,
                       int64_t used, int64_t more, struct error *err)
{
    const char *name = kube_text(quota, "metadata", "name");
    const char *text = json_get_string(kube_field(quota, "spec", "hard"), key, "");
    int64_t limit = kube_quantity_parse(text, INT64_MAX);
    if (limit == UNKNOWN)
        return error_set(err, ERROR_DENIED, "quota %s: %s is '%.40s', and not a whole number of %s",
                         name, key, text, units[quantity]);
    if (more == UNKNOWN)
        return error_set(err, ERROR_DENIED,
                         "quota %s limits %s, and no node has a shared card by which to size this "
                         "pod; give its memory in MiB",
                         name, key);
    if (more && used + more > limit)
        return error_set(err, ERROR_DENIED,
                         "exceeded quota: %s: the pod could take %" PRId64 " %s in all, %" PRId64
                         " are in use, and %s is %" PRId64,
                         name, more, units[quantity], used, key, limit);
    return 0;
}

int kube_quotas_check(const json_t *quotas, const struct kube_names *names,
                      const struct kube_usage *used, size_t count, const struct kube_usage *more,
                      struct error *err)
{
    size_t i;
    json_t *quota, *value;
    const char *key;
    json_array_foreach (quotas, i, quota) {
        json_object_foreach (kube_field(quota, "spec", "hard"), key, value) {
            enum kube_quantity quantity = quantity_limited_by(key, names);
            if (quantity == KUBE_QUANTITIES || !covers(quota, more))
                continue;
            int64_t total = 0;
            for (size_t j = 0; j < count; j++)
                total += covers(quota, &used[j]) ? MAX(used[j].amounts[quantity], 0) : 0;
            if (check_limit(quota, key, quantity, total, more->amounts[quantity], err) < 0)
                return -1;
        }
    }
    return 0;
}
