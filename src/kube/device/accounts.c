#include "kube/device/accounts.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/text.h"
#include "kube/device/pod_resources.h"
#include "kube/share/volcano.h"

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

static void open_account(json_t *accounts, const struct kube_node_pod *node_pod,
                         const struct kube_assignment *assignment, size_t served)
{
    AUTO_LOADS struct kube_loads loads = kube_loads_of(assignment, &node_pod->wanted);
    json_t *list = json_array();
    for (const struct kube_load *load = loads.cards; load < loads.cards + loads.count; load++)
        json_array_append_new(list,
                              json_pack("{so sI sI sI}", "uuid", json_from_bytes(load->uuid),
                                        "memory_mib", (json_int_t)load->memory_mib, "cores",
                                        (json_int_t)load->cores, "slots", (json_int_t)load->slots));
    json_object_set_new(accounts, node_pod->uid,
                        json_pack("{ss ss si s[] so}", "pod", node_pod->name, "assignment",
                                  node_pod->assignment, "served", (int)served, "ids", "loads",
                                  list));
}

/* Volcano grants a whole card for a percentage if it has not been told that resource's name, and
 * an init container borrows a share that may be larger than its own. */
static void cut_to_asks(struct kube_assignment *assignment, const struct kube_pod_request *wanted,
                        const struct kube_device_list *list)
{
    for (size_t i = 0; i < assignment->count; i++) {
        struct kube_share *share = &assignment->shares[i];
        const struct kube_unit *unit = kube_device_list_unit(list, share->uuid);
        if (unit)
            share->memory_mib =
                MIN(share->memory_mib,
                    kube_ask_memory_mib(&wanted->asks[share->ask], unit->memory_mib));
    }
}

static int parse_grant(struct kube_assignment *assignment, const char *text,
                       const struct kube_node_pod *node_pod, const struct kube_device_list *list,
                       struct error *err)
{
    if (!node_pod->by_volcano)
        return kube_assignment_parse(assignment, text, &node_pod->wanted, err);
    if (kube_volcano_parse(assignment, text, &node_pod->wanted, err) < 0)
        return -1;
    cut_to_asks(assignment, &node_pod->wanted, list);
    return 0;
}

size_t kube_accounts_served(json_t *accounts, const struct kube_node_pod *node_pod)
{
    return (size_t)json_get_integer(json_object_get(accounts, node_pod->uid), "served", 0);
}

void kube_accounts_shares(json_t *accounts, const struct kube_node_pod *node_pod,
                          const struct kube_device_list *list, struct kube_assignment *assignment)
{
    const char *text =
        json_get_string(json_object_get(accounts, node_pod->uid), "assignment", NULL);
    if (text && parse_grant(assignment, text, node_pod, list, NULL) < 0)
        kube_assignment_clear(assignment);
}

bool kube_accounts_rebuild(json_t *accounts, const struct kube_pods *pods,
                           const struct kube_device_list *list)
{
    size_t count_before = json_object_size(accounts);
    for (size_t i = 0; i < pods->count; i++) {
        const struct kube_node_pod *node_pod = &pods->items[i];
        const struct kube_pod_request *wanted = &node_pod->wanted;
        AUTO_ASSIGNMENT struct kube_assignment assignment = {0};
        if (!json_object_get(accounts, node_pod->uid) && node_pod->started && node_pod->scheduled &&
            wanted->ask_count &&
            parse_grant(&assignment, node_pod->assignment, node_pod, list, NULL) == 0)
            open_account(accounts, node_pod, &assignment, wanted->ask_count);
    }
    return json_object_size(accounts) > count_before;
}

static void close_accounts_of_gone_pods(json_t *accounts, const struct kube_pods *pods)
{
    AUTO_JSON json_t *before = json_copy(accounts);
    json_object_clear(accounts);
    for (size_t i = 0; i < pods->count; i++) {
        json_t *account = json_object_get(before, pods->items[i].uid);
        if (account)
            json_object_set(accounts, pods->items[i].uid, account);
    }
}

/* The ask that the kubelet would allocate for next, or NULL if it is not admitting this pod. */
static const struct kube_ask *next_ask(const struct kube_node_pod *node_pod, const json_t *account,
                                       const json_t *pod_resources)
{
    const json_t *containers = json_object_get(pod_resources, node_pod->name);
    if (!containers || json_get_bool(account, "refused") || (node_pod->started && !account))
        return NULL;
    const struct kube_pod_request *wanted = &node_pod->wanted;
    size_t served = (size_t)json_get_integer(account, "served", 0);
    for (size_t i = 0; i < wanted->ask_count; i++) {
        const struct kube_ask *ask = &wanted->asks[i];
        if (!ask->count_name)
            continue;
        const json_t *held = json_object_get(containers, ask->container);
        if (json_array_size(json_object_get(held, ask->count_name)))
            continue;
        if (i >= served)
            return ask;
        /* The kubelet has lost a reply. If the pod has already run, it has lost all of them. */
        if (held)
            return node_pod->started && served == wanted->ask_count ? wanted->asks : ask;
    }
    return NULL;
}

static const struct kube_node_pod *find_caller(json_t *accounts, const struct kube_node_view *view,
                                               const char *resource, size_t cards,
                                               const struct kube_ask **found, struct error *err)
{
    const struct kube_node_pod *caller = NULL;
    for (size_t i = 0; i < view->pods.count; i++) {
        const struct kube_node_pod *node_pod = &view->pods.items[i];
        const struct kube_ask *ask =
            next_ask(node_pod, json_object_get(accounts, node_pod->uid), view->pod_resources);
        if (!ask || !ask->count_name || !string_equal(ask->count_name, resource) ||
            (size_t)ask->cards != cards)
            continue;
        if (caller) {
            error_set(err, ERROR_BUSY, "cannot tell which of two pods is being admitted");
            return NULL;
        }
        caller = node_pod;
        *found = ask;
    }
    if (!caller)
        error_set(err, ERROR_NOT_FOUND, "no pod being admitted has a valid request for %zu of %s",
                  cards, resource);
    return caller;
}

static int check_shares(const struct kube_assignment *assignment,
                        const struct kube_pod_request *wanted, const struct kube_device_list *list,
                        struct error *err)
{
    for (size_t i = 0; i < assignment->count; i++) {
        const struct kube_share *share = &assignment->shares[i];
        const struct kube_unit *unit = kube_device_list_unit(list, share->uuid);
        if (!unit || unit->use != KUBE_USE_SHARED)
            return error_set(err, ERROR_REFUSED, "%s is not a shared card of this node",
                             share->uuid);
        if (*unit->fault && !unit->only_slow)
            return error_set(err, ERROR_REFUSED, "%s cannot be used: %s", unit->uuid, unit->fault);
        /* Volcano works a percentage out in floating point, which can lose 1 MiB. */
        const struct kube_ask *ask = &wanted->asks[share->ask];
        int64_t short_mib = kube_ask_memory_mib(ask, unit->memory_mib) - share->memory_mib;
        if (short_mib < 0 || short_mib > (ask->memory_percent != 0))
            return error_set(err, ERROR_REFUSED, "%" PRId64 " MiB of %s is not what it asks for",
                             share->memory_mib, unit->uuid);
    }
    return 0;
}

static int check_room(json_t *accounts, const struct kube_loads *wanted,
                      const struct kube_device_list *list, struct error *err)
{
    AUTO_LOADS struct kube_loads used = {0};
    kube_accounts_sum(accounts, NULL, &used);
    for (size_t i = 0; i < wanted->count; i++) {
        const struct kube_load *more = &wanted->cards[i];
        if (kube_unit_check_room(kube_device_list_unit(list, more->uuid),
                                 kube_loads_at(&used, more->uuid), more, "pod", err) < 0)
            return -1;
    }
    return 0;
}

/* Fills the empty `assignment` with the pod's whole grant, and opens an account for the pod. */
static int accept_grant(json_t *accounts, const struct kube_node_pod *node_pod,
                        const char *node_name, const struct kube_device_list *list,
                        struct kube_assignment *assignment, struct error *err)
{
    const json_t *account = json_object_get(accounts, node_pod->uid);
    if (!account && !node_pod->scheduled)
        return error_set(
            err, ERROR_REFUSED,
            "it asks for shares, and gpulot's scheduler did not place it, nor did "
            "another of kubernetes.trusted_schedulers; leave out nodeName and set schedulerName");
    const char *text = json_get_string(account, "assignment", node_pod->assignment);
    if (parse_grant(assignment, text, node_pod, list, err) < 0 ||
        check_shares(assignment, &node_pod->wanted, list, err) < 0)
        return -1;
    if (account)
        return 0;
    if (node_pod->by_volcano && !string_equal(node_pod->assigned_node, node_name))
        return error_set(err, ERROR_REFUSED, "Volcano did not make its grant for this node");
    AUTO_LOADS struct kube_loads wanted = kube_loads_of(assignment, &node_pod->wanted);
    if (check_room(accounts, &wanted, list, err) < 0)
        return -1;
    open_account(accounts, node_pod, assignment, 0);
    return 0;
}

int kube_accounts_admit(json_t *accounts, const struct kube_node_view *view,
                        const struct kube_device_list *list, const char *resource,
                        const struct strings *ids, struct kube_assignment *shares,
                        struct error *err)
{
    close_accounts_of_gone_pods(accounts, &view->pods);
    kube_accounts_rebuild(accounts, &view->pods, list);
    const struct kube_ask *ask = NULL;
    const struct kube_node_pod *caller =
        find_caller(accounts, view, resource, ids->count, &ask, err);
    if (!caller)
        return -1;
    AUTO_ASSIGNMENT struct kube_assignment assignment = {0};
    if (accept_grant(accounts, caller, view->node_name, list, &assignment, err) < 0) {
        json_object_set_new(accounts, caller->uid,
                            json_pack("{ss sb}", "pod", caller->name, "refused", true));
        return error_wrap(err, "pod %s", caller->name);
    }
    size_t place = (size_t)(ask - caller->wanted.asks);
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

int kube_accounts_confirm(json_t *accounts, json_t *pod_resources, const char *resource,
                          const char *id, struct error *err)
{
    const char *holder =
        kube_pod_resources_visit(pod_resources, is_slot, &(struct slot){resource, id});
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
