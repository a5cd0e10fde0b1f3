#include "kube/api/lease.h"

#include <inttypes.h>
#include <sys/random.h>
#include <time.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "kube/common/object.h"

#define DURATION_S 10
#define TERM_MS 8000 /* from the sending of a renewal */
#define PERIOD_MS 1000
#define CALL_TIMEOUT_MS 5000

struct kube_lease {
    struct kube_program *program;
    struct kube_api *api;
    kube_lease_fn *on_change;
    void *context;
    char *identity, *collection, *path;
    char *followed_path; /* or NULL */
    struct event *timer;
    struct kube_call *call;
    json_t *seen; /* the Lease as last read or written */
    int64_t seen_ms, sent_ms, held_until_ms;
    bool leading, released;
    bool wanted; /* there is no Lease to follow, or our kube-scheduler holds it */
    char *fault;
};

bool kube_lease_held(const struct kube_lease *lease)
{
    return lease->leading && clock_steady_ms() < lease->held_until_ms;
}

static void set_leading(struct kube_lease *lease, bool leading)
{
    if (lease->leading == leading)
        return;
    lease->leading = leading;
    log_notice("%s the Lease as %s", leading ? "holding" : "lost", lease->identity);
    lease->on_change(leading, lease->context);
}

static void mark_seen(struct kube_lease *lease, json_t *object)
{
    if (!json_equal(json_object_get(object, "spec"), json_object_get(lease->seen, "spec")))
        lease->seen_ms = clock_steady_ms();
    json_decref(lease->seen);
    lease->seen = json_incref(object);
}

static void end_round(struct kube_lease *lease, const char *fault)
{
    kube_log_fault(&lease->fault, "the Lease", fault);
    set_leading(lease, kube_lease_held(lease));
    kube_timer_set(lease->timer, PERIOD_MS);
}

static void on_written(const struct kube_reply *reply, void *context)
{
    struct kube_lease *lease = context;
    lease->call = NULL;
    if (!reply->failure) {
        /* If the old term expired, another replica may have led since, so start a new term. */
        set_leading(lease, kube_lease_held(lease));
        mark_seen(lease, reply->body);
        lease->held_until_ms = lease->sent_ms + TERM_MS;
        kube_api_set_term_end(lease->api, lease->held_until_ms);
        set_leading(lease, true);
    }
    end_round(lease, reply->failure);
}

static json_t *micro_time(void)
{
    int64_t now_ms = clock_wall_ms();
    char seconds[32];
    struct tm parts;
    strftime(seconds, sizeof seconds, "%FT%T", gmtime_r(&(time_t){now_ms / 1000}, &parts));
    return json_sprintf("%s.%03d000Z", seconds, (int)(now_ms % 1000));
}

static json_t *spec_new(const json_t *seen, const char *holder)
{
    const json_t *before = json_object_get(seen, "spec");
    bool acquires = *holder && !string_equal(holder, json_get_string(before, "holderIdentity", ""));
    json_t *since = acquires ? NULL : json_object_get(before, "acquireTime");
    int64_t transitions = json_get_integer(before, "leaseTransitions", 0) + (acquires && seen);
    AUTO_JSON json_t *now = micro_time();
    return json_pack("{ss si sO sO sI}", "holderIdentity", holder, "leaseDurationSeconds",
                     DURATION_S, "renewTime", now, "acquireTime", since ? since : now,
                     "leaseTransitions", (json_int_t)transitions);
}

static void on_given_up(const struct kube_reply *reply, void *context)
{
    struct kube_lease *lease = context;
    lease->call = NULL;
    end_round(lease, reply->failure);
}

/* The version in the metadata makes this fail if anyone has written since we read. */
static void write_holder(struct kube_lease *lease, const char *holder,
                         void (*on_done)(const struct kube_reply *, void *))
{
    json_t *metadata = lease->seen ? json_incref(json_object_get(lease->seen, "metadata"))
                                   : json_pack("{ss}", "name", lease->program->options->lease_name);
    AUTO_JSON json_t *object =
        json_pack("{ss ss so? so}", "apiVersion", "coordination.k8s.io/v1", "kind", "Lease",
                  "metadata", metadata, "spec", spec_new(lease->seen, holder));
    lease->sent_ms = clock_steady_ms();
    struct kube_plan plan = {.method = lease->seen ? "PUT" : "POST",
                             .path = lease->seen ? lease->path : lease->collection,
                             .body = object,
                             .timeout_ms = CALL_TIMEOUT_MS,
                             .on_done = on_done,
                             .context = lease};
    lease->call = kube_call_start(lease->api, &plan);
}

static void on_read(const struct kube_reply *reply, void *context)
{
    struct kube_lease *lease = context;
    lease->call = NULL;
    if (reply->failure && reply->status != KUBE_NOT_FOUND) {
        end_round(lease, reply->failure);
        return;
    }
    mark_seen(lease, reply->failure ? NULL : reply->body);
    const char *holder = kube_text(lease->seen, "spec", "holderIdentity");
    int64_t duration_s =
        json_get_integer(json_object_get(lease->seen, "spec"), "leaseDurationSeconds", DURATION_S);
    if (!lease->wanted) {
        set_leading(lease, false);
        if (string_equal(holder, lease->identity))
            write_holder(lease, "", on_given_up);
        else
            end_round(lease, "standing by, since this pod's kube-scheduler does not lead");
        return;
    }
    if (*holder && !string_equal(holder, lease->identity)) {
        set_leading(lease, false);
        if ((clock_steady_ms() - lease->seen_ms) / 1000 < duration_s) {
            AUTO_FREE char *fault = xasprintf("held by %s", holder);
            end_round(lease, fault);
            return;
        }
    }
    write_holder(lease, lease->identity, on_written);
}

static void read_lease(struct kube_lease *lease, const char *path,
                       void (*on_done)(const struct kube_reply *, void *))
{
    struct kube_plan plan = {.method = "GET",
                             .path = path,
                             .timeout_ms = CALL_TIMEOUT_MS,
                             .on_done = on_done,
                             .context = lease};
    lease->call = kube_call_start(lease->api, &plan);
}

/* kube-scheduler calls itself HOSTNAME_UUID. */
static void on_followed_read(const struct kube_reply *reply, void *context)
{
    struct kube_lease *lease = context;
    lease->call = NULL;
    if (reply->failure && reply->status != KUBE_NOT_FOUND) {
        end_round(lease, reply->failure);
        return;
    }
    AUTO_FREE char *prefix = xasprintf("%s_", lease->program->host->name);
    lease->wanted = string_starts(kube_text(reply->body, "spec", "holderIdentity"), prefix);
    read_lease(lease, lease->path, on_read);
}

static void on_timer(evutil_socket_t fd, short events, void *context)
{
    (void)fd, (void)events;
    struct kube_lease *lease = context;
    if (lease->followed_path)
        read_lease(lease, lease->followed_path, on_followed_read);
    else
        read_lease(lease, lease->path, on_read);
}

/* A pod's name survives a restart of its container, which can then reuse its own Lease. */
static char *identity_new(const struct kube_program *program)
{
    if (program->options->pod_name)
        return xstrdup(program->options->pod_name);
    uint64_t noise = (uint64_t)clock_wall_ms();
    IGNORE(getrandom(&noise, sizeof noise, 0));
    return xasprintf("%s_%016" PRIx64, program->host->name, noise);
}

struct kube_lease *kube_lease_new(struct kube_program *program, struct kube_api *api,
                                  kube_lease_fn *on_change, void *context)
{
    struct kube_lease *lease = xcalloc(1, sizeof *lease);
    *lease = (struct kube_lease){
        .program = program,
        .api = api,
        .on_change = on_change,
        .context = context,
        .identity = identity_new(program),
        .collection = xasprintf("/apis/coordination.k8s.io/v1/namespaces/%s/leases",
                                program->options->namespace),
        .timer = evtimer_new(program->base, on_timer, lease),
    };
    lease->path = xasprintf("%s/%s", lease->collection, program->options->lease_name);
    lease->wanted = !program->options->followed_lease;
    if (!lease->wanted)
        lease->followed_path =
            xasprintf("%s/%s", lease->collection, program->options->followed_lease);
    kube_timer_set(lease->timer, 0);
    return lease;
}

static void on_released(const struct kube_reply *reply, void *context)
{
    (void)reply;
    struct kube_lease *lease = context;
    lease->call = NULL;
    lease->released = true;
}

void kube_lease_free(struct kube_lease *lease)
{
    if (!lease)
        return;
    event_free(lease->timer);
    kube_call_cancel(&lease->call);
    if (kube_lease_held(lease) && lease->seen) {
        lease->leading = false;
        write_holder(lease, "", on_released);
        kube_program_linger(lease->program, &lease->released);
        kube_call_cancel(&lease->call);
    }
    json_decref(lease->seen);
    free(lease->identity);
    free(lease->collection);
    free(lease->path);
    free(lease->followed_path);
    free(lease->fault);
    free(lease);
}
