#include "kube/scheduler/extender.h"

#include "base/clock.h"
#include "base/log.h"
#include "kube/api/watch.h"
#include "kube/object.h"
#include "kube/scheduler/seat.h"

/* kube-scheduler goes on to the next pod before it binds this one, and never says if it will not.
 */
#define RESERVATION_MS 5000
/* Longer than the API server works on any request. */
#define DOUBT_MS 75000
/* Longer than kube-scheduler waits for a pod's volumes between filter and bind. */
#define VISIT_MS (15 * 60 * 1000)
#define SWEEP_MS 1000
#define DETAILED_REASONS 4

/* A pod that has been filtered. Bind is told only its name. */
struct visit {
    char *uid, *name;
    struct kube_demand demand;
    int64_t until_ms;
    TAILQ_ENTRY(visit) siblings;
};

struct binding {
    struct kube_extender *extender;
    char *uid;
    struct evhttp_request *request;
    struct kube_call *call;
    LIST_ENTRY(binding) siblings;
};

struct kube_extender {
    struct kube_program *program;
    struct kube_api *api;
    struct kube_counts *counts;
    struct kube_ledger *ledger;
    struct workload *workload;
    struct kube_watch *nodes, *pods;
    bool nodes_listed, pods_listed;
    struct event *sweeper;
    struct map visits_by_uid;
    TAILQ_HEAD(, visit) visits; /* the oldest first */
    LIST_HEAD(, binding) bindings;
};

/* kube-scheduler uses a reason as a format string when it writes the pod's event. */
static json_t *reason_for_event(const char *reason)
{
    AUTO_TEXT struct text words = {0};
    for (const char *sign; (sign = strchr(reason, '%')); reason = sign + 1)
        text_addf(&words, "%.*s percent", (int)(sign - reason), reason);
    text_add(&words, reason);
    return json_from_bytes(text_get(&words));
}

json_t *kube_extender_error(const char *text)
{
    return json_pack("{so}", "Error", reason_for_event(text));
}

static void visit_end(struct kube_extender *extender, struct visit *visit)
{
    if (!visit)
        return;
    map_remove(&extender->visits_by_uid, visit->uid);
    TAILQ_REMOVE(&extender->visits, visit, siblings);
    kube_demand_clear(&visit->demand);
    free(visit->uid);
    free(visit->name);
    free(visit);
}

static int read_pod(const struct kube_program *program, const json_t *pod,
                    struct kube_demand *demand, struct error *err)
{
    const struct kube_names *names = &program->config->kubernetes.names;
    demand->policy = program->options->policy;
    if (kube_demand_read(demand, pod, names, err) < 0 ||
        (demand->ask_count && kube_demand_read_wishes(demand, pod, err) < 0))
        return -1;
    for (size_t i = 0; i < demand->ask_count; i++) {
        if (!demand->asks[i].count_name)
            return error_set(err, ERROR_INVALID,
                             "container %s asks for memory or cores and no card, so it would get "
                             "none; add %s: 1",
                             demand->asks[i].container, names->count.items[0]);
    }
    return 0;
}

static struct visit *visit_begin(struct kube_extender *extender, const json_t *pod,
                                 struct error *err)
{
    const char *uid = kube_text(pod, "metadata", "uid");
    struct visit *visit = map_get(&extender->visits_by_uid, uid);
    bool again = visit != NULL;
    visit_end(extender, visit);
    visit = xcalloc(1, sizeof *visit);
    *visit = (struct visit){
        .uid = xstrdup(uid), .name = kube_pod_name(pod), .until_ms = clock_steady_ms() + VISIT_MS};
    map_put(&extender->visits_by_uid, uid, visit);
    TAILQ_INSERT_TAIL(&extender->visits, visit, siblings);
    if (read_pod(extender->program, pod, &visit->demand, err) < 0) {
        visit_end(extender, visit);
        return NULL;
    }
    for (size_t i = 0; !again && i < visit->demand.ask_count; i++) {
        AUTO_REQUEST struct request *request =
            kube_ask_request(&visit->demand.asks[i], visit->demand.policy);
        workload_observe(extender->workload, request);
    }
    return visit;
}

/* Gives back what is reserved for the pod. Fails if it may already be bound. */
static int unreserve(struct kube_extender *extender, const char *uid, struct error *err)
{
    struct kube_tenant *tenant = map_get(&extender->ledger->tenants_by_uid, uid);
    if (tenant && tenant->standing != KUBE_RESERVED)
        return error_set(err, ERROR_BUSY, "the pod is bound to %s, or may be", tenant->site->name);
    kube_ledger_release(extender->ledger, tenant);
    return 0;
}

/* Fills the empty `assignment`. NULL if the pod does not fit. */
static struct kube_tenant *reserve(struct kube_extender *extender, const struct visit *visit,
                                   struct kube_site *site, struct kube_assignment *assignment,
                                   struct text *reason)
{
    AUTO_TRIAL struct kube_trial trial = kube_trial_make(&visit->demand, extender->workload);
    if (!kube_seat(&trial, site, assignment, reason))
        return NULL;
    struct kube_tenant *tenant = kube_ledger_charge(extender->ledger, site, visit->uid, visit->name,
                                                    kube_loads_of(assignment, &visit->demand));
    tenant->until_ms = clock_steady_ms() + RESERVATION_MS;
    return tenant;
}

static struct kube_site *site_of(const struct kube_extender *extender, const json_t *name)
{
    const char *text = json_string_value(name);
    return text ? map_get(&extender->ledger->sites_by_name, text) : NULL;
}

/* Evicting pods is not ours to ask for, so every refusal is "unresolvable". */
static json_t *filter_reply(json_t *passed, json_t *refused)
{
    return json_pack("{so so}", "NodeNames", passed, "FailedAndUnresolvableNodes", refused);
}

/* `verdict`, unless it is NULL, is the reason on every node. */
static json_t *refuse_all(const struct kube_extender *extender, struct kube_trial *trial,
                          const json_t *names, const char *verdict)
{
    json_t *refused = json_object(), *name;
    int64_t now_ms = clock_steady_ms();
    size_t i, detailed = 0;
    json_array_foreach (names, i, name) {
        const struct kube_site *site = site_of(extender, name);
        const char *obstacle = verdict ? verdict : kube_site_obstacle(site, now_ms);
        AUTO_TEXT struct text reason = {0};
        AUTO_ASSIGNMENT struct kube_assignment none = {0};
        /* kube-scheduler strings the reasons together, so a few must speak for the rest. */
        if (!obstacle && detailed++ < DETAILED_REASONS)
            kube_seat(trial, site, &none, &reason);
        else
            text_add(&reason, obstacle ? obstacle : "no room on its shared GPUs");
        json_object_set_new(refused, json_string_value(name), reason_for_event(text_get(&reason)));
    }
    return filter_reply(json_array(), refused);
}

json_t *kube_extender_filter(struct kube_extender *extender, const json_t *arguments)
{
    const json_t *pod = json_object_get(arguments, "Pod");
    json_t *names = json_object_get(arguments, "NodeNames"), *name;
    struct error err = {0};
    if (!json_is_array(names) || !*kube_text(pod, "metadata", "uid"))
        return kube_extender_error("gpulot needs a Pod and NodeNames: set nodeCacheCapable: true");
    if (unreserve(extender, kube_text(pod, "metadata", "uid"), &err) < 0)
        return kube_extender_error(err.text);
    const struct visit *visit = visit_begin(extender, pod, &err);
    if (!visit)
        return refuse_all(extender, NULL, names, err.text);
    if (!visit->demand.ask_count)
        return filter_reply(json_incref(names), json_object());

    AUTO_TRIAL struct kube_trial trial = kube_trial_make(&visit->demand, extender->workload);
    AUTO_JSON json_t *passed = json_array();
    int64_t now_ms = clock_steady_ms();
    size_t i;
    json_array_foreach (names, i, name) {
        struct kube_site *site = site_of(extender, name);
        if (!kube_site_obstacle(site, now_ms) && kube_seat_fits(&trial, site))
            json_array_append(passed, name);
    }
    if (extender->program->options->verbose)
        log_notice("%s fits %zu of %zu nodes", visit->name, json_array_size(passed), i);
    if (!json_array_size(passed))
        return refuse_all(extender, &trial, names, NULL);
    /* Prioritize is skipped when one node is left. */
    AUTO_ASSIGNMENT struct kube_assignment assignment = {0};
    if (json_array_size(passed) == 1)
        reserve(extender, visit, site_of(extender, json_array_get(passed, 0)), &assignment, NULL);
    return filter_reply(TAKE(passed), json_object());
}

/* A node that is left out scores 0. */
json_t *kube_extender_prioritize(struct kube_extender *extender, const json_t *arguments)
{
    const char *uid = kube_text(json_object_get(arguments, "Pod"), "metadata", "uid");
    const struct visit *visit = map_get(&extender->visits_by_uid, uid);
    json_t *scores = json_array(), *names = json_object_get(arguments, "NodeNames"), *name;
    if (!visit || !visit->demand.ask_count || unreserve(extender, uid, NULL) < 0)
        return scores;

    AUTO_FREE struct kube_site **sites = xcalloc(json_array_size(names), sizeof *sites);
    int64_t now_ms = clock_steady_ms();
    size_t i, count = 0;
    json_array_foreach (names, i, name) {
        sites[count] = site_of(extender, name);
        count += !kube_site_obstacle(sites[count], now_ms);
    }
    AUTO_TRIAL struct kube_trial trial = kube_trial_make(&visit->demand, extender->workload);
    struct kube_site *best[KUBE_TOP_SCORE];
    size_t ranked = kube_seat_rank(&trial, sites, count, best);
    for (i = 0; i < ranked; i++) {
        int score = KUBE_TOP_SCORE - (int)i;
        json_array_append_new(scores, json_pack("{ss si}", "Host", best[i]->name, "Score", score));
        if (extender->program->options->verbose)
            log_notice("%s scores %d on %s", visit->name, score, best[i]->name);
    }
    AUTO_ASSIGNMENT struct kube_assignment assignment = {0};
    if (ranked)
        reserve(extender, visit, best[0], &assignment, NULL);
    return scores;
}

static void answer_bind(struct kube_extender *extender, struct evhttp_request *request,
                        const char *failure)
{
    if (failure)
        log_notice("a bind failed: %s", failure);
    extender->counts->binds += !failure;
    extender->counts->failed_binds += failure != NULL;
    kube_http_reply(request, failure ? kube_extender_error(failure) : json_object());
}

static void binding_end(struct binding *binding, const char *failure)
{
    answer_bind(binding->extender, binding->request, failure);
    kube_call_cancel(&binding->call);
    LIST_REMOVE(binding, siblings);
    free(binding->uid);
    free(binding);
}

static void on_bound(const struct kube_reply *reply, void *context)
{
    struct binding *binding = context;
    struct kube_extender *extender = binding->extender;
    struct kube_tenant *tenant = map_get(&extender->ledger->tenants_by_uid, binding->uid);
    binding->call = NULL;
    /* Only a refusal shows that the Binding has not landed. Otherwise the watch or time will tell.
     */
    if (tenant && tenant->standing == KUBE_BINDING && !reply->failure) {
        tenant->standing = KUBE_BOUND;
        tenant->listing = extender->ledger->pod_listing;
    } else if (tenant && tenant->standing == KUBE_BINDING && reply->status / 100 == 4) {
        kube_ledger_release(extender->ledger, tenant);
    }
    if (!reply->failure)
        visit_end(extender, map_get(&extender->visits_by_uid, binding->uid));
    binding_end(binding, reply->failure);
}

/* Takes the pod's shares, and gives the annotations that say so. */
static json_t *take_shares(struct kube_extender *extender, const struct visit *visit,
                           const char *node, struct error *err)
{
    if (!visit->demand.ask_count)
        return json_object();
    if (unreserve(extender, visit->uid, err) < 0)
        return NULL;
    struct kube_site *site = map_get(&extender->ledger->sites_by_name, node);
    const char *obstacle = kube_site_obstacle(site, clock_steady_ms());
    AUTO_ASSIGNMENT struct kube_assignment assignment = {0};
    AUTO_TEXT struct text reason = {0};
    struct kube_tenant *tenant =
        obstacle ? NULL : reserve(extender, visit, site, &assignment, &reason);
    if (!tenant) {
        error_set(err, ERROR_BUSY, "%s no longer fits %.253s: %s", visit->name, node,
                  obstacle ? obstacle : text_get(&reason));
        return NULL;
    }
    tenant->standing = KUBE_BINDING;
    tenant->until_ms = clock_steady_ms() + DOUBT_MS;
    AUTO_FREE char *text = kube_assignment_text(&assignment, &visit->demand);
    AUTO_JSON json_t *now = json_sprintf("%lld", (long long)(clock_wall_ms() / 1000));
    return json_pack("{so ss sO sO}", KUBE_ASSIGNMENT_KEY, json_from_bytes(text),
                     "volcano.sh/vgpu-node", node, "volcano.sh/vgpu-time", now,
                     "volcano.sh/bind-time", now);
}

void kube_extender_bind(struct kube_extender *extender, const json_t *arguments,
                        struct evhttp_request *request)
{
    const char *uid = json_get_string(arguments, "PodUID", "");
    const char *name = json_get_string(arguments, "PodName", "");
    const char *node = json_get_string(arguments, "Node", "");
    const struct visit *visit = map_get(&extender->visits_by_uid, uid);
    struct error err = {ERROR_NOT_FOUND, "this copy of gpulot has not filtered the pod"};
    json_t *annotations = visit ? take_shares(extender, visit, node, &err) : NULL;
    if (!annotations) {
        answer_bind(extender, request, err.text);
        return;
    }
    /* The annotations land in the same write, and the UID keeps it off a namesake. */
    AUTO_JSON json_t *body = json_pack(
        "{ss ss s{ss ss so} s{ss ss}}", "apiVersion", "v1", "kind", "Binding", "metadata", "name",
        name, "uid", uid, "annotations", annotations, "target", "kind", "Node", "name", node);
    AUTO_FREE char *space = kube_escape(json_get_string(arguments, "PodNamespace", ""));
    AUTO_FREE char *pod = kube_escape(name);
    AUTO_FREE char *path = xasprintf("/api/v1/namespaces/%s/pods/%s/binding", space, pod);
    struct binding *binding = xcalloc(1, sizeof *binding);
    *binding = (struct binding){.extender = extender, .uid = xstrdup(uid), .request = request};
    LIST_INSERT_HEAD(&extender->bindings, binding, siblings);
    struct kube_plan plan = {
        .method = "POST", .path = path, .body = body, .on_done = on_bound, .context = binding};
    binding->call = kube_call_start(extender->api, &plan);
}

static void on_nodes_begin(void *context)
{
    ((struct kube_extender *)context)->ledger->node_listing++;
}

static void on_node(const json_t *object, bool gone, void *context)
{
    struct kube_moment now = {clock_steady_ms(), clock_wall_ms()};
    kube_ledger_see_node(((struct kube_extender *)context)->ledger, object, gone, now);
}

static void on_nodes_listed(void *context)
{
    struct kube_extender *extender = context;
    kube_ledger_prune_nodes(extender->ledger);
    extender->nodes_listed = true;
}

static void on_pods_begin(void *context)
{
    ((struct kube_extender *)context)->ledger->pod_listing++;
}

static void on_pod(const json_t *pod, bool gone, void *context)
{
    kube_ledger_see_pod(((struct kube_extender *)context)->ledger, pod, gone);
}

static void on_pods_listed(void *context)
{
    struct kube_extender *extender = context;
    kube_ledger_prune_pods(extender->ledger);
    extender->pods_listed = true;
}

static void end_visits(struct kube_extender *extender, int64_t now_ms)
{
    for (struct visit *visit = TAILQ_FIRST(&extender->visits), *next;
         visit && visit->until_ms <= now_ms; visit = next) {
        next = TAILQ_NEXT(visit, siblings);
        visit_end(extender, visit);
    }
}

static void on_sweep(evutil_socket_t fd, short events, void *context)
{
    (void)fd, (void)events;
    struct kube_extender *extender = context;
    kube_ledger_expire(extender->ledger, clock_steady_ms());
    end_visits(extender, clock_steady_ms());
    kube_timer_set(extender->sweeper, SWEEP_MS);
}

struct kube_extender *kube_extender_new(struct kube_program *program, struct kube_api *api,
                                        struct kube_counts *counts)
{
    struct kube_extender *extender = xcalloc(1, sizeof *extender);
    struct kube_watch_plan nodes = {.path = "/api/v1/nodes",
                                    .selector = "",
                                    .on_begin = on_nodes_begin,
                                    .on_object = on_node,
                                    .on_listed = on_nodes_listed,
                                    .context = extender};
    struct kube_watch_plan pods = {.path = "/api/v1/pods",
                                   .selector = "spec.nodeName!=," KUBE_LIVE_PODS,
                                   .on_begin = on_pods_begin,
                                   .on_object = on_pod,
                                   .on_listed = on_pods_listed,
                                   .context = extender};
    *extender = (struct kube_extender){
        .program = program,
        .api = api,
        .counts = counts,
        .ledger = kube_ledger_new(&program->config->kubernetes.names),
        .workload = workload_new(),
        .nodes = kube_watch_new(program->base, api, &nodes),
        .pods = kube_watch_new(program->base, api, &pods),
        .sweeper = evtimer_new(program->base, on_sweep, extender),
    };
    TAILQ_INIT(&extender->visits);
    kube_timer_set(extender->sweeper, SWEEP_MS);
    return extender;
}

void kube_extender_free(struct kube_extender *extender)
{
    if (!extender)
        return;
    for (struct binding *binding = LIST_FIRST(&extender->bindings), *next; binding;
         binding = next) {
        next = LIST_NEXT(binding, siblings);
        binding_end(binding, "this copy of gpulot has stopped binding");
    }
    end_visits(extender, INT64_MAX);
    map_clear(&extender->visits_by_uid, NULL);
    event_free(extender->sweeper);
    kube_watch_free(extender->nodes);
    kube_watch_free(extender->pods);
    workload_free(extender->workload);
    kube_ledger_free(extender->ledger);
    free(extender);
}

const struct kube_ledger *kube_extender_ledger(const struct kube_extender *extender)
{
    return extender && extender->nodes_listed && extender->pods_listed ? extender->ledger : NULL;
}
