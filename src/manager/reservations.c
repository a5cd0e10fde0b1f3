#include "manager/reservations.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/alloc.h"
#include "manager/attempts.h"
#include "manager/jobs.h"
#include "manager/snapshot.h"
#include "request/grant_json.h"

#define NAMESPACE "reservation"
/* Beside the ids, this key has the last one that was given out. */
#define LAST_KEY "last"

void booking_free(struct booking *booking)
{
    if (!booking)
        return;
    grant_clear(&booking->reservation.grant);
    strings_clear(&booking->users);
    free(booking->project);
    free(booking);
}

struct booking *booking_find(const struct manager *m, int64_t id)
{
    struct reservation *reservation = timeline_find(&m->queue->timeline, id);
    return reservation ? CONTAINER_OF(reservation, struct booking, reservation) : NULL;
}

int no_such_reservation(const struct manager *m, int64_t id, struct error *err)
{
    if (id > 0 && id <= m->last_reservation)
        return error_set(err, ERROR_NOT_FOUND, "reservation %" PRId64 " has ended, or was removed",
                         id);
    return error_set(err, ERROR_NOT_FOUND, "no reservation %" PRId64, id);
}

static int compare_ids(const void *a, const void *b)
{
    int64_t first = (*(struct booking *const *)a)->reservation.id,
            second = (*(struct booking *const *)b)->reservation.id;
    return (first > second) - (first < second);
}

struct booking **bookings_list(const struct manager *m, size_t *count)
{
    _Static_assert(offsetof(struct booking, reservation) == 0,
                   "the timeline's values are bookings");
    struct booking **all = (struct booking **)map_values(&m->queue->timeline.by_id);
    *count = m->queue->timeline.by_id.count;
    if (*count)
        qsort(all, *count, sizeof *all, compare_ids);
    return all;
}

static char *encode(const struct booking *booking)
{
    const struct reservation *reservation = &booking->reservation;
    AUTO_JSON json_t *json = json_pack(
        "{so sI sI so sb sI sb so sI}", "project", json_from_bytes(booking->project), "begin_ms",
        (json_int_t)reservation->span.from_ms, "end_ms", (json_int_t)reservation->span.until_ms,
        "grant", grant_to_json(&reservation->grant), "maintenance", reservation->is_maintenance,
        "owner", (json_int_t)booking->owner, "by_admin", booking->by_admin, "users",
        json_from_strings(&booking->users), "nonce", (json_int_t)booking->nonce);
    return json_compact(json);
}

static void take_up(struct manager *m, struct booking *booking)
{
    timeline_add(&m->queue->timeline, &booking->reservation);
    m->last_reservation = MAX(m->last_reservation, booking->reservation.id);
    m->reservation_ends_ms = 0;
}

struct recovery {
    struct manager *manager;
    struct error failure;
};

static void recover_one(const char *key, const char *value, void *context)
{
    struct recovery *recovery = context;
    struct manager *m = recovery->manager;
    if (string_equal(key, LAST_KEY)) {
        m->last_reservation = MAX(m->last_reservation, strtoll(value, NULL, 10));
        return;
    }
    AUTO_JSON json_t *json = json_loads(value, 0, NULL);
    struct booking *booking = xcalloc(1, sizeof *booking);
    *booking = (struct booking){
        .reservation = {strtoll(key, NULL, 10),
                        {json_get_integer(json, "begin_ms", 0),
                         json_get_integer(json, "end_ms", 0)},
                        .is_maintenance = json_get_bool(json, "maintenance")},
        .owner = (uid_t)json_get_integer(json, "owner", 0),
        .by_admin = json_get_bool(json, "by_admin"),
        .nonce = json_get_integer(json, "nonce", 0),
        .project = json_get_bytes(json, "project"),
    };
    json_to_strings(json_object_get(json, "users"), &booking->users);
    if (grant_from_json(json_object_get(json, "grant"), &booking->reservation.grant,
                        &recovery->failure) == 0) {
        take_up(m, booking);
        return;
    }
    error_wrap(&recovery->failure, "the stored reservation %.40s", key);
    booking_free(booking);
}

int reservations_recover(struct manager *m, struct error *err)
{
    struct recovery recovery = {.manager = m};
    if (store_kv_each(m->store, NAMESPACE, recover_one, &recovery, err) < 0)
        return -1;
    return recovery.failure.kind
               ? error_set(err, recovery.failure.kind, "%s", recovery.failure.text)
               : 0;
}

void reservations_free(struct manager *m)
{
    size_t count = 0;
    AUTO_FREE struct booking **all = bookings_list(m, &count);
    timeline_clear(&m->queue->timeline);
    while (count)
        booking_free(all[--count]);
}

int reservations_add(struct manager *m, struct booking *booking, struct error *err)
{
    struct label key = integer_label(booking->reservation.id = m->last_reservation + 1);
    AUTO_FREE char *text = encode(booking);
    if (transaction_begin(m->store, err) < 0)
        return -1;
    bool failed = store_kv_put(m->store, NAMESPACE, key.text, text, err) < 0 ||
                  store_kv_put(m->store, NAMESPACE, LAST_KEY, key.text, err) < 0;
    if (transaction_end(m->store, failed ? -1 : 0, err) < 0)
        return -1;
    store_want_sync(m->store);
    take_up(m, booking);
    return 0;
}

static int forget(struct manager *m, struct booking *booking, struct error *err)
{
    if (store_kv_put(m->store, NAMESPACE, integer_label(booking->reservation.id).text, NULL, err) <
        0)
        return -1;
    store_want_sync(m->store);
    timeline_remove(&m->queue->timeline, &booking->reservation);
    booking_free(booking);
    return 0;
}

/* Makes ordinary jobs of those that wait for a reservation which has gone. */
static void release_waiting(struct manager *m)
{
    AUTO_FREE struct submission **all = (struct submission **)map_values(&m->submissions);
    for (size_t i = 0; i < m->submissions.count; i++) {
        for (struct job *job = all[i]->jobs; job < all[i]->jobs + all[i]->count; job++) {
            if (job_is_waiting(job) && job->entry.reservation &&
                !booking_find(m, job->entry.reservation))
                job_update_eligibility(job);
        }
    }
    m->executor->ops->request_pass(m->executor);
}

int reservations_remove(struct manager *m, struct booking *booking, struct error *err)
{
    if (forget(m, booking, err) < 0)
        return -1;
    release_waiting(m);
    return 0;
}

void reservations_expire(struct manager *m)
{
    int64_t now_ms = m->clock.wall_ms();
    if (now_ms < m->reservation_ends_ms)
        return;
    m->reservation_ends_ms = NEVER_MS;
    size_t count = 0;
    AUTO_FREE struct booking **all = bookings_list(m, &count);
    for (size_t i = 0; i < count; i++) {
        int64_t end_ms = all[i]->reservation.span.until_ms;
        struct error err;
        if (end_ms <= now_ms && forget(m, all[i], &err) == 0)
            continue;
        if (end_ms <= now_ms)
            manager_pause(m, err.text);
        m->reservation_ends_ms = MIN(m->reservation_ends_ms, end_ms);
    }
    if (m->queue->timeline.by_id.count < count)
        release_waiting(m);
}

void reservations_tick(struct manager *m)
{
    reservations_expire(m);
    const struct queue *queue = m->queue;
    for (size_t i = 0; queue->timeline.track_count && i < queue->running_count; i++) {
        struct queue_entry *entry = queue->running[i];
        if (!entry->preemptible || entry->stopping)
            continue;
        const struct reservation *maintenance =
            timeline_overlap(&queue->timeline, queue_entry_query(entry, m->clock.wall_ms()),
                             &entry->grant)
                .first_to_begin;
        if (!maintenance)
            continue;
        AUTO_FREE char *reason =
            xasprintf("preempted for maintenance, by reservation %" PRId64, maintenance->id);
        attempt_preempt_for(m, job_of_entry(entry), reason);
    }
}

static bool may_use(const struct booking *booking, const struct user *user)
{
    return booking->owner == user->uid || strings_contain(&booking->users, user->name.text) ||
           strings_contain(&booking->users, integer_label(user->uid).text);
}

static int check_fit(struct manager *m, const struct reservation *reservation,
                     const struct request *request, struct error *err)
{
    AUTO_SNAPSHOT struct snapshot snapshot = {0};
    snapshot_take(&snapshot, m, NO_JOB, POOL_BARE);
    /* The executor says better why a request fits no cards at all. */
    if (!place_fits(snapshot.pass.pool, request))
        return 0;
    pool_withhold_others(snapshot.pass.pool, &reservation->grant, "not in the reservation");
    if (place_fits(snapshot.pass.pool, request))
        return 0;
    size_t count = reservation->grant.gpu_count;
    return error_set(err, ERROR_REFUSED,
                     "it does not fit the %zu GPU%s of reservation %" PRId64
                     "; 'gpulot reservations' lists them",
                     count, plural((int64_t)count), reservation->id);
}

int reservation_admit(struct manager *m, struct rpc *rpc, struct job_spec *spec,
                      const struct request *request, struct error *err)
{
    int64_t id = spec->sched.reservation;
    bool is_named = json_get_integer(rpc->request.body, "reservation", 0);
    const struct booking *booking = booking_find(m, id);
    if (!booking && !is_named) {
        spec->sched.reservation = 0;
        return 0;
    }
    if (spec->client.parent.number)
        return error_set(err, ERROR_INVALID,
                         "a job inside another has that one's cards, and takes no --reservation");
    if (!booking)
        return no_such_reservation(m, id, err);
    const struct reservation *reservation = &booking->reservation;
    const struct user *owner = user_get(m, spec->owner);
    if (reservation->is_maintenance)
        return error_set(err, ERROR_REFUSED,
                         "reservation %" PRId64 " is for maintenance, and takes no job", id);
    if (!rpc->caller.is_admin && !may_use(booking, owner))
        return error_set(err, ERROR_DENIED, "reservation %" PRId64 " is not for %s", id,
                         owner->name.text);
    struct queue_entry entry = {.account = queue_account(m->queue, spec->owner, NULL),
                                .grace_s = config_grace_s(m->config, spec->sched.grace_s)};
    reservation_apply(m, id, &entry);
    int64_t start_ms = MAX(reservation->span.from_ms, m->clock.wall_ms()),
            left_s = (entry.end_by_ms - start_ms + 999) / 1000;
    if (is_named && queue_entry_is_too_late(&entry, start_ms))
        return error_set(
            err, ERROR_REFUSED, "reservation %" PRId64 " has too little time left for it%s", id,
            queue_entry_overrun_ms(&entry) ? ", with its grace and any prolog and epilog" : "");
    if (is_named && (!request->time_limit_s || request->time_limit_s > left_s))
        rpc_notice(rpc, "it is ended with reservation %" PRId64 ", so it has at most %s", id,
                   age_label(left_s).text);
    return check_fit(m, reservation, request, err);
}

int64_t reservation_apply(const struct manager *m, int64_t id, struct queue_entry *entry)
{
    const struct booking *booking = booking_find(m, id);
    entry->reservation = booking ? id : 0;
    entry->end_by_ms =
        booking ? booking->reservation.span.until_ms - queue_entry_overrun_ms(entry) : 0;
    entry->exempt = entry->exempt || (booking && booking->by_admin);
    return booking ? booking->reservation.span.from_ms : 0;
}
