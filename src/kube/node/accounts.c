#include "kube/node/accounts.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/text.h"
#include "kube/node/holdings.h"
#include "kube/object.h"

/* Only a Binding sets this condition before the kubelet has admitted the pod, and the Binding's
 * annotations replace the author's. A pod that is created with a nodeName has none. */
static bool was_bound(const json_t *pod)
{
    size_t i;
    json_t *condition;
    json_array_foreach (kube_member(pod, "status", "conditions"), i, condition) {
        if (string_equal(json_get_string(condition, "type", ""), "PodScheduled"))
            return string_equal(json_get_string(condition, "status", ""), "True");
    }
    return false;
}

void kube_sight_add(struct kube_sight *sight, const json_t *pod, const struct kube_config *config)
{
    struct kube_resident *resident = ARRAY_PUSH(sight->residents, sight->resident_count);
    *resident = (struct kube_resident){
        .uid = xstrdup(kube_text(pod, "metadata", "uid")),
        .name = kube_pod_name(pod),
        .assignment = xstrdup(kube_annotation(pod, KUBE_ASSIGNMENT_KEY)),
        .scheduled = was_bound(pod) &&
                     string_equal(kube_text(pod, "spec", "schedulerName"), config->scheduler_name),
        .started = *kube_text(pod, "status", "startTime") != '\0',
    };
    if (kube_demand_read(&resident->demand, pod, &config->names, NULL) < 0)
        kube_demand_clear(&resident->demand);
}

void kube_sight_forget_residents(struct kube_sight *sight)
{
    for (size_t i = 0; i < sight->resident_count; i++) {
        free(sight->residents[i].uid);
        free(sight->residents[i].name);
        free(sight->residents[i].assignment);
        kube_demand_clear(&sight->residents[i].demand);
    }
    free(TAKE(sight->residents));
    sight->resident_count = 0;
}

void kube_accounts_sum(json_t *accounts, const char *pod, struct kube_loads *loads)
{
    const char *uid;
    json_t *account, *load;
    json_object_foreach (accounts, uid, account) {
        if (pod && !string_equal(json_get_string(account, "pod", ""), pod))
            continue;
        size_t i;
        json_array_foreach (json_object_get(account, "loads"), i, load) {
            struct kube_load more = {.memory_mib = json_get_integer(load, "memory_mib", 0),
                                     .cores = json_get_integer(load, "cores", 0),
                                     .slots = json_get_integer(load, "slots", 0)};
            kube_load_add(kube_loads_at(loads, json_get_string(load, "uuid", "")), &more);
        }
    }
}

static void open_account(json_t *accounts, const struct kube_resident *resident,
                         const struct kube_assignment *assignment, size_t served)
{
    AUTO_LOADS struct kube_loads loads = kube_loads_of(assignment, &resident->demand);
    json_t *list = json_array();
    for (const struct kube_load *load = loads.cards; load < loads.cards + loads.count; load++)
        json_array_append_new(list,
                              json_pack("{so sI sI sI}", "uuid", json_from_bytes(load->uuid),
                                        "memory_mib", (json_int_t)load->memory_mib, "cores",
                                        (json_int_t)load->cores, "slots", (json_int_t)load->slots));
    json_object_set_new(accounts, resident->uid,
                        json_pack("{ss ss si s[] so}", "pod", resident->name, "assignment",
                                  resident->assignment, "served", (int)served, "ids", "loads",
                                  list));
}

/* Drops the accounts of pods that have gone, and opens them for running pods that have none, as
 * after the loss of the file. */
static void reconcile(json_t *accounts, const struct kube_sight *sight)
{
    AUTO_JSON json_t *before = json_copy(accounts);
    json_object_clear(accounts);
    for (size_t i = 0; i < sight->resident_count; i++) {
        const struct kube_resident *resident = &sight->residents[i];
        const struct kube_demand *demand = &resident->demand;
        AUTO_ASSIGNMENT struct kube_assignment assignment = {0};
        if (json_object_get(before, resident->uid))
            json_object_set(accounts, resident->uid, json_object_get(before, resident->uid));
        else if (resident->started && resident->scheduled && demand->ask_count &&
                 kube_assignment_parse(&assignment, resident->assignment, demand, NULL) == 0)
            open_account(accounts, resident, &assignment, demand->ask_count);
    }
}

/* The ask that the kubelet would allocate for next, or NULL if it is not admitting this pod. */
static const struct kube_ask *next_ask(const struct kube_resident *resident, const json_t *account,
                                       const json_t *holdings)
{
    const json_t *containers = json_object_get(holdings, resident->name);
    if (!containers || json_get_bool(account, "refused") || (resident->started && !account))
        return NULL;
    const struct kube_demand *demand = &resident->demand;
    size_t served = (size_t)json_get_integer(account, "served", 0);
    for (size_t i = 0; i < demand->ask_count; i++) {
        const struct kube_ask *ask = &demand->asks[i];
        if (!ask->count_name)
            continue;
        const json_t *held = json_object_get(containers, ask->container);
        if (json_array_size(json_object_get(held, ask->count_name)))
            continue;
        if (i >= served)
            return ask;
        /* The kubelet has forgotten an answer; if the pod has run, then all of them. */
        if (held)
            return resident->started && served == demand->ask_count ? demand->asks : ask;
    }
    return NULL;
}

static const struct kube_resident *find_caller(json_t *accounts, const struct kube_sight *sight,
                                               const char *resource, size_t cards,
                                               const struct kube_ask **found, struct error *err)
{
    const struct kube_resident *caller = NULL;
    for (size_t i = 0; i < sight->resident_count; i++) {
        const struct kube_resident *resident = &sight->residents[i];
        const struct kube_ask *ask =
            next_ask(resident, json_object_get(accounts, resident->uid), sight->holdings);
        if (!ask || !ask->count_name || !string_equal(ask->count_name, resource) ||
            (size_t)ask->cards != cards)
            continue;
        if (caller) {
            error_set(err, ERROR_BUSY, "cannot tell which of two pods is being admitted");
            return NULL;
        }
        caller = resident;
        *found = ask;
    }
    if (!caller)
        error_set(err, ERROR_NOT_FOUND, "no pod being admitted has a valid request for %zu of %s",
                  cards, resource);
    return caller;
}

static int check_shares(const struct kube_assignment *assignment, const struct kube_demand *demand,
                        const struct kube_offer *offer, struct error *err)
{
    for (size_t i = 0; i < assignment->count; i++) {
        const struct kube_share *share = &assignment->shares[i];
        const struct kube_unit *unit = kube_offer_unit(offer, share->uuid);
        if (!unit || unit->use != KUBE_USE_SHARED)
            return error_set(err, ERROR_REFUSED, "%s is not a shared card of this node",
                             share->uuid);
        if (*unit->fault)
            return error_set(err, ERROR_REFUSED, "%s cannot be used: %s", unit->uuid, unit->fault);
        if (share->memory_mib != kube_ask_memory_mib(&demand->asks[share->ask], unit->memory_mib))
            return error_set(err, ERROR_REFUSED, "%" PRId64 " MiB of %s is not what it asks for",
                             share->memory_mib, unit->uuid);
    }
    return 0;
}

static int check_room(json_t *accounts, const struct kube_loads *wanted,
                      const struct kube_offer *offer, struct error *err)
{
    AUTO_LOADS struct kube_loads used = {0};
    kube_accounts_sum(accounts, NULL, &used);
    for (size_t i = 0; i < wanted->count; i++) {
        const struct kube_load *more = &wanted->cards[i];
        const struct kube_unit *unit = kube_offer_unit(offer, more->uuid);
        const struct kube_load *load = kube_loads_at(&used, more->uuid);
        if (load->memory_mib + more->memory_mib > unit->memory_mib ||
            load->cores + more->cores > 100 || load->slots + more->slots > unit->copies)
            return error_set(err, ERROR_REFUSED,
                             "%s has %" PRId64 " MiB, %" PRId64 " cores and %" PRId64
                             " slots free, and the pod needs %" PRId64 ", %" PRId64 " and %" PRId64,
                             unit->uuid, unit->memory_mib - load->memory_mib, 100 - load->cores,
                             unit->copies - load->slots, more->memory_mib, more->cores,
                             more->slots);
    }
    return 0;
}

/* Fills the empty `assignment` with the pod's whole grant, which then has an account. */
static int accept_grant(json_t *accounts, const struct kube_resident *resident,
                        const struct kube_offer *offer, struct kube_assignment *assignment,
                        struct error *err)
{
    const json_t *account = json_object_get(accounts, resident->uid);
    if (!account && !resident->scheduled)
        return error_set(err, ERROR_REFUSED,
                         "it asks for shares, and gpulot's scheduler did not place it; leave out "
                         "nodeName and set schedulerName");
    const char *text = json_get_string(account, "assignment", resident->assignment);
    if (kube_assignment_parse(assignment, text, &resident->demand, err) < 0 ||
        check_shares(assignment, &resident->demand, offer, err) < 0)
        return -1;
    if (account)
        return 0;
    AUTO_LOADS struct kube_loads wanted = kube_loads_of(assignment, &resident->demand);
    if (check_room(accounts, &wanted, offer, err) < 0)
        return -1;
    open_account(accounts, resident, assignment, 0);
    return 0;
}

int kube_accounts_admit(json_t *accounts, const struct kube_sight *sight,
                        const struct kube_offer *offer, const char *resource,
                        const struct strings *ids, struct kube_assignment *shares,
                        struct error *err)
{
    reconcile(accounts, sight);
    const struct kube_ask *ask = NULL;
    const struct kube_resident *caller =
        find_caller(accounts, sight, resource, ids->count, &ask, err);
    if (!caller)
        return -1;
    AUTO_ASSIGNMENT struct kube_assignment assignment = {0};
    if (accept_grant(accounts, caller, offer, &assignment, err) < 0) {
        json_object_set_new(accounts, caller->uid,
                            json_pack("{ss sb}", "pod", caller->name, "refused", true));
        return error_wrap(err, "pod %s", caller->name);
    }
    size_t place = (size_t)(ask - caller->demand.asks);
    json_t *account = json_object_get(accounts, caller->uid);
    AUTO_JSON json_t *slots = json_from_strings(ids);
    json_array_extend(json_object_get(account, "ids"), slots);
    json_object_set_new(account, "served", json_integer((json_int_t)place + 1));
    for (size_t i = 0; i < assignment.count; i++) {
        if (assignment.shares[i].ask == place)
            *ARRAY_PUSH(shares->shares, shares->count) = assignment.shares[i];
    }
    return 0;
}

struct slot {
    const char *resource, *id;
};

static bool is_slot(const char *pod, const char *resource, const char *id, void *context)
{
    (void)pod;
    const struct slot *slot = context;
    return string_equal(resource, slot->resource) && string_equal(id, slot->id);
}

int kube_accounts_confirm(json_t *accounts, json_t *holdings, const char *resource, const char *id,
                          struct error *err)
{
    const char *holder = kube_holdings_visit(holdings, is_slot, &(struct slot){resource, id});
    bool anothers = false;
    const char *uid;
    json_t *account;
    json_object_foreach (accounts, uid, account) {
        AUTO_STRINGS struct strings ids = {0};
        json_to_strings(json_object_get(account, "ids"), &ids);
        bool holders = holder && string_equal(json_get_string(account, "pod", ""), holder);
        /* An account with no ids was opened for a pod that was already running. */
        if (holders && (!ids.count || strings_contain(&ids, id)))
            return 0;
        anothers |= strings_contain(&ids, id);
    }
    if (holder && anothers)
        return error_set(err, ERROR_REFUSED, "pod %s was given another pod's share; delete it",
                         holder);
    return 0;
}
