#include "kube/webhook/quota_check.h"

#include <sys/queue.h>

#include "base/clock.h"
#include "base/map.h"
#include "base/text.h"
#include "kube/api/watch.h"
#include "kube/common/object.h"
#include "kube/webhook/quota.h"

/* For the API server to store a pod once we have admitted it. */
#define PENDING_MS 10000
#define RETRY_MS 200

enum check_state {
    CHECK_WAITING,  /* for the next round */
    CHECK_IN_ROUND, /* it came before this round read the quotas */
    CHECK_FITS,     /* it is admitted once the round's write succeeds */
};

struct kube_quota_check {
    struct round *round;
    const json_t *review;
    enum check_state state;
    kube_quota_done_fn *on_done;
    void *context;
    TAILQ_ENTRY(kube_quota_check) siblings;
};

/* One namespace's checks. A round reads the quotas, the pending admissions and the pods, in that
 * order, so that a pod which is stored meanwhile is seen in one of the last two. */
struct round {
    struct kube_quota_checker *checker;
    char *namespace, *quotas_path, *pods_path;
    TAILQ_HEAD(, kube_quota_check) checks;
    struct event *timer;
    struct kube_call *call;
    struct kube_watch *listing;
    json_t *quotas, *record, *pending;
    json_t *first_pending;     /* as the round first read them */
    int64_t began_ms;          /* just before that */
    struct kube_usages usages; /* of the stored pods, and then of the pending ones */
};

struct kube_quota_checker {
    const struct kube_program *program;
    struct kube_api *api;
    const struct kube_card_sizes *sizes;
    char *record_path;
    struct map rounds; /* by namespace */
};

static const struct kube_names *names_of(const struct round *round)
{
    return &round->checker->program->config->kubernetes.names;
}

static void round_reset(struct round *round)
{
    kube_call_cancel(&round->call);
    kube_watch_free(TAKE(round->listing));
    json_decref(TAKE(round->quotas));
    json_decref(TAKE(round->record));
    json_decref(TAKE(round->pending));
    json_decref(TAKE(round->first_pending));
    free(round->usages.items);
    round->usages = (struct kube_usages){0};
}

static void round_free(void *context)
{
    struct round *round = context;
    round_reset(round);
    event_free(round->timer);
    free(round->namespace);
    free(round->quotas_path);
    free(round->pods_path);
    free(round);
}

static void check_end(struct kube_quota_check *check, const struct error *denial)
{
    struct kube_quota_check ended = *check;
    TAILQ_REMOVE(&check->round->checks, check, siblings);
    free(check);
    ended.on_done(denial, ended.context);
}

/* Ends the checks that are in `state`, or further on. */
static void end_checks(struct round *round, enum check_state state, const struct error *denial)
{
    for (struct kube_quota_check *check = TAILQ_FIRST(&round->checks), *next; check; check = next) {
        next = TAILQ_NEXT(check, siblings);
        if (check->state >= state)
            check_end(check, denial);
    }
}

/* The next round begins at once, or after `pause_ms` if this one has left a check undecided. */
static void round_end(struct round *round, int64_t pause_ms)
{
    const struct kube_quota_check *first = TAILQ_FIRST(&round->checks);
    round_reset(round);
    kube_timer_set(round->timer, first && first->state != CHECK_WAITING ? pause_ms : 0);
}

static void round_fail(struct round *round, const char *failure)
{
    struct error denial;
    error_set(&denial, ERROR_BUSY, "gpulot cannot check the namespace's quotas: %s", failure);
    end_checks(round, CHECK_IN_ROUND, &denial);
    round_end(round, 0);
}

static void round_call(struct round *round, const char *path, const json_t *body,
                       void (*on_done)(const struct kube_reply *, void *))
{
    struct kube_plan plan = {.method = body ? "PUT" : "GET",
                             .path = path,
                             .body = body,
                             .on_done = on_done,
                             .context = round};
    round->call = kube_call_start(round->checker->api, &plan);
}

static void on_recorded(const struct kube_reply *reply, void *context);

static void write_record(struct round *round)
{
    AUTO_FREE char *text = json_compact(round->pending);
    json_object_set_new(round->record, "data", json_pack("{ss}", "pending", text));
    round_call(round, round->checker->record_path, round->record, on_recorded);
}

static json_t *pending_of(const json_t *record)
{
    AUTO_JSON json_t *pending = json_loads(kube_text(record, "data", "pending"), 0, NULL);
    return json_is_object(pending) ? TAKE(pending) : json_object();
}

static bool is_of_namespace(const struct round *round, const json_t *admission)
{
    return string_equal(json_get_string(admission, "namespace", ""), round->namespace);
}

/* Takes in what other namespaces have admitted since the round began. False if this one may have
 * admitted a pod too: that leaves an admission in the record for at least PENDING_MS. */
static bool merge_admissions(struct round *round, const json_t *record)
{
    AUTO_JSON json_t *pending = pending_of(record);
    const char *uid;
    json_t *admission;
    json_object_foreach (pending, uid, admission) {
        if (json_object_get(round->first_pending, uid))
            continue;
        if (is_of_namespace(round, admission))
            return false;
        json_object_set(round->pending, uid, admission);
    }
    return clock_wall_ms() < round->began_ms + PENDING_MS;
}

/* Listing the pods again would let a small, busy namespace win every race against a large one. */
static void on_record_again(const struct kube_reply *reply, void *context)
{
    struct round *round = context;
    round->call = NULL;
    if (reply->failure || !merge_admissions(round, reply->body)) {
        round_end(round, kube_backoff_ms(0));
        return;
    }
    json_decref(round->record);
    round->record = json_incref(reply->body);
    write_record(round);
}

static void on_recorded(const struct kube_reply *reply, void *context)
{
    struct round *round = context;
    round->call = NULL;
    if (reply->status == KUBE_CONFLICT) {
        round_call(round, round->checker->record_path, NULL, on_record_again);
    } else if (reply->failure) {
        round_fail(round, reply->failure);
    } else {
        end_checks(round, CHECK_FITS, NULL);
        round_end(round, RETRY_MS);
    }
}

/* Drops the admissions that lapsed before the pods were listed, and counts this namespace's others.
 */
static void count_pending(struct round *round)
{
    const char *uid;
    json_t *entry;
    void *next;
    json_object_foreach_safe(round->pending, next, uid, entry)
    {
        if (json_get_integer(entry, "until_ms", 0) <= round->began_ms)
            json_object_del(round->pending, uid);
        else if (is_of_namespace(round, entry))
            *ARRAY_PUSH(round->usages.items, round->usages.count) =
                kube_usage_from_json(json_object_get(entry, "usage"));
    }
}

static bool usage_of(const struct round *round, const json_t *pod, struct kube_usage *usage)
{
    return kube_usage_of(usage, pod, &round->checker->program->config->kubernetes,
                         kube_card_sizes_largest_mib(round->checker->sizes));
}

/* Returns whether the check is now pending. The first `stored` usages are of stored pods. */
static bool decide(struct round *round, struct kube_quota_check *check, size_t stored)
{
    const json_t *pod = kube_field(check->review, "request", "object");
    struct kube_usages *usages = &round->usages;
    struct kube_usage usage = {0};
    struct error denial = {0};
    usage_of(round, pod, &usage);
    if (kube_quotas_check(round->quotas, names_of(round), usages->items, stored, &usage, &denial) <
        0) {
        check_end(check, &denial);
        return false;
    }
    if (json_is_true(kube_field(check->review, "request", "dryRun"))) {
        check_end(check, NULL);
        return false;
    }
    if (kube_quotas_check(round->quotas, names_of(round), usages->items, usages->count, &usage,
                          NULL) < 0)
        return false;
    *ARRAY_PUSH(usages->items, usages->count) = usage;
    json_object_set_new(round->pending, kube_text(pod, "metadata", "uid"),
                        json_pack("{ss sI so}", "namespace", round->namespace, "until_ms",
                                  (json_int_t)clock_wall_ms() + PENDING_MS, "usage",
                                  kube_usage_to_json(&usage)));
    check->state = CHECK_FITS;
    return true;
}

static void on_pods_begin(void *context)
{
    struct round *round = context;
    free(round->usages.items);
    round->usages = (struct kube_usages){0};
}

static void on_pod(const json_t *pod, bool gone, void *context)
{
    (void)gone;
    struct round *round = context;
    struct kube_usage usage;
    json_object_del(round->pending, kube_text(pod, "metadata", "uid"));
    if (usage_of(round, pod, &usage))
        *ARRAY_PUSH(round->usages.items, round->usages.count) = usage;
}

static void on_pods_listed(void *context)
{
    struct round *round = context;
    kube_watch_free(TAKE(round->listing));
    size_t stored = round->usages.count;
    count_pending(round);
    bool any = false;
    for (struct kube_quota_check *check = TAILQ_FIRST(&round->checks), *next; check; check = next) {
        next = TAILQ_NEXT(check, siblings);
        if (check->state == CHECK_IN_ROUND)
            any |= decide(round, check, stored);
    }
    if (any)
        write_record(round);
    else
        round_end(round, RETRY_MS);
}

static void on_record(const struct kube_reply *reply, void *context)
{
    struct round *round = context;
    round->call = NULL;
    if (reply->failure) {
        round_fail(round, reply->failure);
        return;
    }
    round->record = json_incref(reply->body);
    round->first_pending = pending_of(reply->body);
    round->pending = json_copy(round->first_pending);
    struct kube_watch_plan plan = {.path = round->pods_path,
                                   .selector = KUBE_LIVE_PODS,
                                   .list_only = true,
                                   .on_begin = on_pods_begin,
                                   .on_object = on_pod,
                                   .on_listed = on_pods_listed,
                                   .context = round};
    round->listing = kube_watch_new(round->checker->program->base, round->checker->api, &plan);
}

static void on_quotas(const struct kube_reply *reply, void *context)
{
    struct round *round = context;
    round->call = NULL;
    round->quotas = json_incref(json_object_get(reply->body, "items"));
    if (reply->failure) {
        round_fail(round, reply->failure);
    } else if (kube_quotas_limit_shares(round->quotas, names_of(round))) {
        round->began_ms = clock_wall_ms();
        round_call(round, round->checker->record_path, NULL, on_record);
    } else {
        end_checks(round, CHECK_IN_ROUND, NULL);
        round_end(round, 0);
    }
}

static void on_timer(evutil_socket_t fd, short events, void *context)
{
    (void)fd, (void)events;
    struct round *round = context;
    if (TAILQ_EMPTY(&round->checks)) {
        round_free(map_remove(&round->checker->rounds, round->namespace));
        return;
    }
    struct kube_quota_check *check;
    TAILQ_FOREACH (check, &round->checks, siblings)
        check->state = CHECK_IN_ROUND;
    round_call(round, round->quotas_path, NULL, on_quotas);
}

static struct round *round_of(struct kube_quota_checker *checker, const char *namespace)
{
    struct round *round = map_get(&checker->rounds, namespace);
    if (round)
        return round;
    AUTO_FREE char *escaped = kube_escape(namespace);
    round = xcalloc(1, sizeof *round);
    *round = (struct round){
        .checker = checker,
        .namespace = xstrdup(namespace),
        .quotas_path = xasprintf("/api/v1/namespaces/%s/resourcequotas", escaped),
        .pods_path = xasprintf("/api/v1/namespaces/%s/pods", escaped),
        .timer = evtimer_new(checker->program->base, on_timer, round),
    };
    TAILQ_INIT(&round->checks);
    map_put(&checker->rounds, namespace, round);
    kube_timer_set(round->timer, 0);
    return round;
}

struct kube_quota_check *kube_quota_check_start(struct kube_quota_checker *checker,
                                                const json_t *review, kube_quota_done_fn *on_done,
                                                void *context)
{
    struct round *round = round_of(checker, kube_text(review, "request", "namespace"));
    struct kube_quota_check *check = xcalloc(1, sizeof *check);
    *check = (struct kube_quota_check){
        .round = round, .review = review, .on_done = on_done, .context = context};
    TAILQ_INSERT_TAIL(&round->checks, check, siblings);
    return check;
}

void kube_quota_check_cancel(struct kube_quota_check *check)
{
    if (!check)
        return;
    struct round *round = check->round;
    TAILQ_REMOVE(&round->checks, check, siblings);
    free(check);
    if (TAILQ_EMPTY(&round->checks))
        round_end(round, 0);
}

struct kube_quota_checker *kube_quota_checker_new(const struct kube_program *program,
                                                  struct kube_api *api,
                                                  const struct kube_card_sizes *sizes)
{
    struct kube_quota_checker *checker = xcalloc(1, sizeof *checker);
    *checker = (struct kube_quota_checker){
        .program = program,
        .api = api,
        .sizes = sizes,
        .record_path = xasprintf("/api/v1/namespaces/%s/configmaps/%s-admissions",
                                 program->options->namespace, program->options->helm_release)};
    return checker;
}

void kube_quota_checker_free(struct kube_quota_checker *checker)
{
    if (!checker)
        return;
    map_clear(&checker->rounds, round_free);
    free(checker->record_path);
    free(checker);
}
