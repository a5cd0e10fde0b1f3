#include "kube/scheduler/extender.h"

#include "base/clock.h"
#include "base/log.h"
#include "kube/common/object.h"
#include "kube/scheduler/informer.h"
#include "kube/scheduler/nomination.h"
#include "kube/share/volcano.h"

/* kube-scheduler filters the next pod before it binds this one, and never reports giving up. */
#define RESERVATION_MS 5000
/* Longer than the API server works on any request. */
#define BINDING_TIMEOUT_MS 75000
/* Longer than kube-scheduler waits for a pod's volumes between filter and bind. */
#define PENDING_MS (15 * 60 * 1000)
#define SWEEP_MS 1000
#define DETAILED_REASONS 4

/* A pod that has been filtered. It is kept because bind gets only the pod's name. */
struct pending_pod {
    char *uid, *name;
    struct kube_pod_request wanted;
    struct kube_nomination nomination;
    int64_t until_ms;
    TAILQ_ENTRY(pending_pod) siblings;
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
    struct kube_cache *cache;
    struct workload *workload;
    struct kube_informer *informer;
    struct kube_evictor *evictor;
    struct event *sweeper;
    struct map pending_by_uid;
    TAILQ_HEAD(, pending_pod) pending_pods; /* the oldest first */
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

static void pending_pod_end(struct kube_extender *extender, struct pending_pod *pending)
{
    if (!pending)
        return;
    map_remove(&extender->pending_by_uid, pending->uid);
    TAILQ_REMOVE(&extender->pending_pods, pending, siblings);
    kube_pod_request_clear(&pending->wanted);
    free(pending->uid);
    free(pending->name);
    free(pending);
}

static int read_pod(const struct kube_program *program, const json_t *pod,
                    struct kube_pod_request *wanted, struct error *err)
{
    const struct kube_names *names = &program->config->kubernetes.names;
    wanted->policy = program->options->policy;
    if (kube_pod_request_read(wanted, pod, names, err) < 0 ||
        (wanted->ask_count && kube_pod_request_read_annotations(wanted, pod, err) < 0))
        return -1;
    if (wanted->ask_count && *kube_annotation(pod, KUBE_GROUP_POLICY_KEY))
        return error_set(err, ERROR_INVALID, KUBE_GROUP_POLICY_REFUSAL);
    return kube_pod_request_check_counts(wanted, names, err);
}

static struct pending_pod *pending_pod_begin(struct kube_extender *extender, const json_t *pod,
                                             struct error *err)
{
    const char *uid = kube_text(pod, "metadata", "uid");
    struct pending_pod *pending = map_get(&extender->pending_by_uid, uid);
    bool again = pending != NULL;
    struct kube_nomination nomination = again ? pending->nomination : (struct kube_nomination){0};
    pending_pod_end(extender, pending);
    pending = xcalloc(1, sizeof *pending);
    *pending = (struct pending_pod){.uid = xstrdup(uid),
                                    .name = kube_object_name(pod),
                                    .nomination = nomination,
                                    .until_ms = clock_steady_ms() + PENDING_MS};
    map_put(&extender->pending_by_uid, uid, pending);
    TAILQ_INSERT_TAIL(&extender->pending_pods, pending, siblings);
    if (read_pod(extender->program, pod, &pending->wanted, err) < 0) {
        pending_pod_end(extender, pending);
        return NULL;
    }
    for (size_t i = 0; !again && i < pending->wanted.ask_count; i++) {
        AUTO_REQUEST struct request *request =
            kube_ask_request(&pending->wanted.asks[i], pending->wanted.policy);
        workload_observe(extender->workload, request);
    }
    return pending;
}

/* Gives back what is reserved for the pod. Fails if it may already be bound. */
static int unreserve(struct kube_extender *extender, const char *uid, struct error *err)
{
    struct kube_pod_info *pod_info = map_get(&extender->cache->pods_by_uid, uid);
    if (pod_info && pod_info->bind_state > KUBE_RESERVED)
        return error_set(err, ERROR_BUSY, "the pod is bound to %s, or may be",
                         pod_info->info->name);
    kube_cache_release(extender->cache, pod_info);
    return 0;
}

/* Fills the empty `assignment`. NULL if the pod does not fit. */
static struct kube_pod_info *reserve(struct kube_extender *extender,
                                     const struct pending_pod *pending, struct kube_node_info *info,
                                     struct kube_assignment *assignment, struct text *reason)
{
    AUTO_TRIAL struct kube_trial trial = kube_trial_make(&pending->wanted, extender->workload);
    if (!kube_fit(&trial, info, assignment, reason))
        return NULL;
    struct kube_pod_info *pod_info =
        kube_cache_charge(extender->cache, info, pending->uid, pending->name,
                          kube_loads_of(assignment, &pending->wanted));
    /* Room that cost other pods their work must not lapse while a bind is merely slow. */
    pod_info->until_ms =
        clock_steady_ms() + (*pending->nomination.node ? KUBE_NOMINATION_MS : RESERVATION_MS);
    return pod_info;
}

static struct kube_node_info *node_info_of(const struct kube_extender *extender, const json_t *name)
{
    const char *text = json_string_value(name);
    return text ? map_get(&extender->cache->nodes_by_name, text) : NULL;
}

/* Adds the named nodes that can take pods to `infos`, which has room for all; returns how many. */
static size_t find_nodes(const struct kube_extender *extender, const json_t *names,
                         struct kube_node_info **infos)
{
    int64_t now_ms = clock_steady_ms();
    size_t i, count = 0;
    json_t *name;
    json_array_foreach (names, i, name) {
        infos[count] = node_info_of(extender, name);
        count += !kube_node_info_obstacle(infos[count], now_ms);
    }
    return count;
}

/* kube-scheduler's preemption could not help, so every refusal is "unresolvable". */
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
        const struct kube_node_info *info = node_info_of(extender, name);
        const char *obstacle = verdict ? verdict : kube_node_info_obstacle(info, now_ms);
        AUTO_TEXT struct text reason = {0};
        AUTO_ASSIGNMENT struct kube_assignment none = {0};
        /* kube-scheduler concatenates the reasons, so give details for only a few nodes. */
        if (!obstacle && detailed++ < DETAILED_REASONS)
            kube_fit(trial, info, &none, &reason);
        else
            text_add(&reason, obstacle ? obstacle : "no room on its shared GPUs");
        json_object_set_new(refused, json_string_value(name), reason_for_event(text_get(&reason)));
    }
    return filter_reply(json_array(), refused);
}

json_t *kube_extender_filter(struct kube_extender *extender, const json_t *arguments)
{
    const json_t *pod = json_object_get(arguments, "Pod");
    json_t *names = json_object_get(arguments, "NodeNames");
    struct error err = {0};
    if (!json_is_array(names) || !*kube_text(pod, "metadata", "uid"))
        return kube_extender_error("gpulot needs a Pod and NodeNames: set nodeCacheCapable: true");
    const char *uid = kube_text(pod, "metadata", "uid");
    struct pending_pod *pending = map_get(&extender->pending_by_uid, uid);
    if (pending)
        kube_nomination_note(&pending->nomination, extender->cache, uid);
    if (unreserve(extender, uid, &err) < 0)
        return kube_extender_error(err.text);
    pending = pending_pod_begin(extender, pod, &err);
    if (!pending)
        return refuse_all(extender, NULL, names, err.text);
    if (!pending->wanted.ask_count)
        return filter_reply(json_incref(names), json_object());

    AUTO_TRIAL struct kube_trial trial = kube_trial_make(&pending->wanted, extender->workload);
    AUTO_FREE struct kube_node_info **infos = xcalloc(json_array_size(names), sizeof *infos);
    size_t count = find_nodes(extender, names, infos);
    AUTO_JSON json_t *passed = json_array();
    for (size_t i = 0; i < count; i++) {
        if (kube_fits(&trial, infos[i]))
            json_array_append_new(passed, json_string_nocheck(infos[i]->name));
    }
    if (extender->program->options->verbose)
        log_notice("%s fits %zu of %zu nodes", pending->name, json_array_size(passed),
                   json_array_size(names));
    if (!json_array_size(passed)) {
        bool preempts =
            kube_nominate(&pending->nomination, extender->cache, extender->evictor, pod, &trial,
                          (struct kube_offer){infos, count, json_array_size(names)});
        return refuse_all(extender, &trial, names,
                          preempts ? "it waits for the pods that it has preempted to end" : NULL);
    }
    /* Prioritize is skipped when one node is left. */
    AUTO_ASSIGNMENT struct kube_assignment assignment = {0};
    if (json_array_size(passed) == 1)
        reserve(extender, pending, node_info_of(extender, json_array_get(passed, 0)), &assignment,
                NULL);
    return filter_reply(TAKE(passed), json_object());
}

/* A node that is left out scores 0. */
json_t *kube_extender_prioritize(struct kube_extender *extender, const json_t *arguments)
{
    const char *uid = kube_text(json_object_get(arguments, "Pod"), "metadata", "uid");
    const struct pending_pod *pending = map_get(&extender->pending_by_uid, uid);
    json_t *scores = json_array(), *names = json_object_get(arguments, "NodeNames");
    if (!pending || !pending->wanted.ask_count || unreserve(extender, uid, NULL) < 0)
        return scores;

    AUTO_FREE struct kube_node_info **infos = xcalloc(json_array_size(names), sizeof *infos);
    size_t count = find_nodes(extender, names, infos);
    AUTO_TRIAL struct kube_trial trial = kube_trial_make(&pending->wanted, extender->workload);
    struct kube_node_info *best[KUBE_TOP_SCORE];
    size_t ranked = kube_fit_rank(&trial, infos, count, best);
    for (size_t i = 0; i < ranked; i++) {
        int score = KUBE_TOP_SCORE - (int)i;
        json_array_append_new(scores, json_pack("{ss si}", "Host", best[i]->name, "Score", score));
        if (extender->program->options->verbose)
            log_notice("%s scores %d on %s", pending->name, score, best[i]->name);
    }
    AUTO_ASSIGNMENT struct kube_assignment assignment = {0};
    if (ranked)
        reserve(extender, pending, best[0], &assignment, NULL);
    return scores;
}

static void answer_bind(struct kube_extender *extender, struct evhttp_request *request,
                        const char *failure)
{
    if (failure)
        log_notice("a bind failed: %s", failure);
    extender->counts->binds += !failure;
    extender->counts->failed_binds += failure != NULL;
    http_reply_json(request, HTTP_OK, failure ? kube_extender_error(failure) : json_object());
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
    struct kube_pod_info *pod_info = map_get(&extender->cache->pods_by_uid, binding->uid);
    binding->call = NULL;
    /* Only a refusal proves that the Binding failed. Otherwise wait for the watch or a timeout. */
    if (pod_info && pod_info->bind_state == KUBE_BINDING && !reply->failure) {
        pod_info->bind_state = KUBE_BOUND;
        pod_info->listing = extender->cache->pod_listing;
    } else if (pod_info && pod_info->bind_state == KUBE_BINDING && reply->status / 100 == 4) {
        kube_cache_release(extender->cache, pod_info);
    }
    if (!reply->failure)
        pending_pod_end(extender, map_get(&extender->pending_by_uid, binding->uid));
    binding_end(binding, reply->failure);
}

/* Takes the pod's shares, and gives the annotations that say so. */
static json_t *take_shares(struct kube_extender *extender, const struct pending_pod *pending,
                           const char *node, struct error *err)
{
    if (!pending->wanted.ask_count)
        return json_object();
    if (unreserve(extender, pending->uid, err) < 0)
        return NULL;
    struct kube_node_info *info = map_get(&extender->cache->nodes_by_name, node);
    const char *obstacle = kube_node_info_obstacle(info, clock_steady_ms());
    AUTO_ASSIGNMENT struct kube_assignment assignment = {0};
    AUTO_TEXT struct text reason = {0};
    struct kube_pod_info *pod_info =
        obstacle ? NULL : reserve(extender, pending, info, &assignment, &reason);
    if (!pod_info) {
        error_set(err, ERROR_BUSY, "%s no longer fits %.253s: %s", pending->name, node,
                  obstacle ? obstacle : text_get(&reason));
        return NULL;
    }
    pod_info->bind_state = KUBE_BINDING;
    pod_info->until_ms = clock_steady_ms() + BINDING_TIMEOUT_MS;
    AUTO_FREE char *text = kube_assignment_text(&assignment, &pending->wanted);
    AUTO_JSON json_t *now = json_sprintf("%lld", (long long)(clock_wall_ms() / 1000));
    return json_pack("{so ss sO sO}", KUBE_ASSIGNMENT_KEY, json_from_bytes(text),
                     KUBE_ASSIGNED_NODE_KEY, node, KUBE_ASSIGNED_TIME_KEY, now,
                     "volcano.sh/bind-time", now);
}

void kube_extender_bind(struct kube_extender *extender, const json_t *arguments,
                        struct evhttp_request *request)
{
    const char *uid = json_get_string(arguments, "PodUID", "");
    const char *name = json_get_string(arguments, "PodName", "");
    const char *node = json_get_string(arguments, "Node", "");
    const struct pending_pod *pending = map_get(&extender->pending_by_uid, uid);
    struct error err = {ERROR_NOT_FOUND, "this copy of gpulot has not filtered the pod"};
    json_t *annotations = pending ? take_shares(extender, pending, node, &err) : NULL;
    if (!annotations) {
        answer_bind(extender, request, err.text);
        return;
    }
    /* The annotations are set in the same write. The UID guards against a reused pod name. */
    AUTO_JSON json_t *body = json_pack(
        "{ss ss s{ss ss so} s{ss ss}}", "apiVersion", "v1", "kind", "Binding", "metadata", "name",
        name, "uid", uid, "annotations", annotations, "target", "kind", "Node", "name", node);
    AUTO_FREE char *path = kube_pod_path(pending->name, "/binding");
    struct binding *binding = xcalloc(1, sizeof *binding);
    *binding = (struct binding){.extender = extender, .uid = xstrdup(uid), .request = request};
    LIST_INSERT_HEAD(&extender->bindings, binding, siblings);
    struct kube_plan plan = {.method = "POST",
                             .path = path,
                             .body = body,
                             .as_leader = true,
                             .on_done = on_bound,
                             .context = binding};
    binding->call = kube_call_start(extender->api, &plan);
}

static void expire_pending_pods(struct kube_extender *extender, int64_t now_ms)
{
    for (struct pending_pod *pending = TAILQ_FIRST(&extender->pending_pods), *next;
         pending && pending->until_ms <= now_ms; pending = next) {
        next = TAILQ_NEXT(pending, siblings);
        pending_pod_end(extender, pending);
    }
}

static void on_sweep(evutil_socket_t fd, short events, void *context)
{
    (void)fd, (void)events;
    struct kube_extender *extender = context;
    kube_cache_expire(extender->cache, clock_steady_ms());
    expire_pending_pods(extender, clock_steady_ms());
    kube_timer_set(extender->sweeper, SWEEP_MS);
}

struct kube_extender *kube_extender_new(struct kube_program *program, struct kube_api *api,
                                        struct kube_counts *counts)
{
    struct kube_extender *extender = xcalloc(1, sizeof *extender);
    struct kube_cache *cache = kube_cache_new(&program->config->kubernetes);
    *extender = (struct kube_extender){
        .program = program,
        .api = api,
        .counts = counts,
        .cache = cache,
        .workload = workload_new(),
        .informer = kube_informer_new(program->base, api, cache),
        .evictor = kube_evictor_new(program->base, api, cache, &counts->evictions),
        .sweeper = evtimer_new(program->base, on_sweep, extender),
    };
    TAILQ_INIT(&extender->pending_pods);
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
    expire_pending_pods(extender, INT64_MAX);
    map_clear(&extender->pending_by_uid, NULL);
    event_free(extender->sweeper);
    kube_informer_free(extender->informer);
    kube_evictor_free(extender->evictor);
    workload_free(extender->workload);
    kube_cache_free(extender->cache);
    free(extender);
}

const struct kube_cache *kube_extender_cache(const struct kube_extender *extender)
{
    return extender && kube_informer_has_listed(extender->informer) ? extender->cache : NULL;
}
