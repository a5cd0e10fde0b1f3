#include "manager/reserve.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "manager/grants.h"
#include "manager/handlers.h"
#include "manager/limits.h"
#include "manager/projects.h"
#include "manager/reservations.h"
#include "manager/snapshot.h"
#include "manager/users.h"
#include "place/explain.h"
#include "queue/booking.h"
#include "request/request_json.h"

#define USERS_MOST 1000
/* For those who are not administrators. */
#define OWN_RESERVATIONS_MOST 10
#define AHEAD_MOST_MS (INT64_C(366) * 86400 * 1000)
/* A beginning this far back is taken to mean now. */
#define LATE_MS 60000
#define PAGE_CARDS 2000

static void booking_cleanup(struct booking **booking)
{
    booking_free(*booking);
}

static json_t *id_to_json(int64_t id)
{
    return json_sprintf("%" PRId64, id);
}

json_t *booking_to_json(struct manager *m, const struct booking *booking)
{
    const struct reservation *reservation = &booking->reservation;
    AUTO_STRINGS struct strings hosts = {0}, in_way = {0};
    grant_hosts(&reservation->grant, &hosts);
    booking_jobs_in_way(reservation, m->queue, &in_way);
    return json_pack(
        "{so so so so so so sb so so}", "id", id_to_json(reservation->id), "users",
        json_from_strings(&booking->users), "begin", json_time(reservation->span.from_ms), "end",
        json_time(reservation->span.until_ms), "gpus", grant_cards_to_json(m, &reservation->grant),
        "hosts", json_from_strings(&hosts), "maintenance", reservation->is_maintenance, "made_by",
        json_from_bytes(user_get(m, booking->owner)->name.text), "jobs_in_way",
        json_from_strings(&in_way));
}

static int read_span(const struct manager *m, const json_t *body, struct time_span *span,
                     struct error *err)
{
    int64_t now_ms = m->clock.wall_ms(), begin_ms = json_get_integer(body, "begin_ms", now_ms);
    int64_t length_s = json_get_integer(body, "time_s", 0);
    if (length_s < 1 || length_s > DURATION_MAX_S || begin_ms > now_ms + DURATION_MAX_S * 1000)
        return error_set(err, ERROR_INVALID, "the reservation's time is out of bounds");
    if (begin_ms < now_ms - LATE_MS)
        return error_set(err, ERROR_INVALID, "--begin has passed, %s ago",
                         age_label((now_ms - MAX(begin_ms, 0)) / 1000).text);
    begin_ms = MAX(begin_ms, now_ms);
    *span = (struct time_span){begin_ms, begin_ms + length_s * 1000};
    return 0;
}

static int read_booking(struct manager *m, struct rpc *rpc, struct booking *booking,
                        struct error *err)
{
    const json_t *body = rpc->request.body;
    booking->owner = rpc->caller.uid;
    booking->by_admin = rpc->caller.is_admin;
    booking->nonce = json_get_integer(body, "nonce", 0);
    if (!json_to_strings(json_object_get(body, "users"), &booking->users) ||
        booking->users.count > USERS_MOST)
        return error_set(err, ERROR_INVALID, "--for is up to %d users", USERS_MOST);
    if (booking->by_admin && json_object_get(body, "project"))
        rpc_notice(rpc,
                   "--project has no effect, since no limit binds an administrator's reservation");
    if (!booking->users.count && !rpc_flag(rpc, "maintenance"))
        strings_add(&booking->users, user_get(m, booking->owner)->name.text);
    if (m->queue->timeline.by_id.count >= RESERVATIONS_MAX)
        return error_set(err, ERROR_REFUSED, "there are %d reservations already", RESERVATIONS_MAX);
    return read_span(m, body, &booking->reservation.span, err);
}

static int64_t length_s_of(const struct booking *booking)
{
    return (booking->reservation.span.until_ms - booking->reservation.span.from_ms) / 1000;
}

/* What some users would have reserved, with a new booking. */
struct reserved {
    int64_t count, time_s;          /* of its owner's */
    int64_t own_gpus, project_gpus; /* at once */
};

static struct reserved add_up(const struct manager *m, const struct booking *booking, int64_t gpus)
{
    struct reserved sum = {1, length_s_of(booking), gpus, gpus};
    size_t count = 0;
    AUTO_FREE struct booking **all = bookings_list(m, &count);
    for (size_t i = 0; i < count; i++) {
        const struct booking *other = all[i];
        bool overlaps = time_spans_overlap(other->reservation.span, booking->reservation.span);
        gpus = overlaps ? (int64_t)other->reservation.grant.gpu_count : 0;
        if (other->project && booking->project && string_equal(other->project, booking->project))
            sum.project_gpus += gpus;
        if (other->owner != booking->owner)
            continue;
        sum.count++;
        sum.time_s += length_s_of(other);
        sum.own_gpus += gpus;
    }
    return sum;
}

/* Were each reservation held to the limits alone, several would be a way round them. */
static int check_sums(const struct job_limits *limits, struct reserved sum, struct error *err)
{
    const char *name = limits->user->name.text;
    const struct project_config *project = limits->project;
    if (sum.count > OWN_RESERVATIONS_MOST)
        return error_set(err, ERROR_REFUSED, "%s has %d reservations already", name,
                         OWN_RESERVATIONS_MOST);
    if (sum.time_s > limits->most.reserve_s)
        return error_set(
            err, ERROR_REFUSED, "%s would have %s reserved in all, and limits.reserve is %s", name,
            duration_label(sum.time_s).text, duration_label(limits->most.reserve_s).text);
    if (limits->most.gpus != UNKNOWN && sum.own_gpus > limits->most.gpus)
        return error_set(err, ERROR_REFUSED,
                         "that would be %" PRId64
                         " GPUs reserved at once, and the limit for %s is %" PRId64,
                         sum.own_gpus, name, limits->most.gpus);
    if (project && project->limits.gpus != UNKNOWN && sum.project_gpus > project->limits.gpus)
        return error_set(err, ERROR_REFUSED,
                         "that would be %" PRId64
                         " GPUs reserved at once, and the limit for the project %s is %" PRId64,
                         sum.project_gpus, project->name, project->limits.gpus);
    return 0;
}

/* Sets the booking's project too. */
static int check_limits(struct manager *m, const struct rpc *rpc, struct booking *booking,
                        const struct request *request, struct error *err)
{
    const struct user *user = user_get(m, booking->owner);
    if (limits_check_jobs(user, 0, err) < 0)
        return -1;
    if (user->limits.reserve_s == UNKNOWN)
        return error_set(
            err, ERROR_DENIED,
            "only an administrator may reserve cards, since limits.reserve is not set");
    if (booking->reservation.span.from_ms > m->clock.wall_ms() + AHEAD_MOST_MS)
        return error_set(err, ERROR_DENIED,
                         "only an administrator may reserve more than a year ahead");
    AUTO_SPEC struct job_spec spec = JOB_SPEC_INIT;
    spec.owner = booking->owner;
    spec.sched.project = json_get_bytes(rpc->request.body, "project");
    if (project_choose(m, rpc, &spec, err) < 0)
        return -1;
    booking->project = TAKE(spec.sched.project);
    struct job_limits limits = limits_of_job(m, user, booking->project);
    return check_sums(&limits, add_up(m, booking, request_gpus(request)), err);
}

static int check_request(const struct request *request, struct error *err)
{
    for (const struct task_group *group = request->groups;
         group < request->groups + request->group_count; group++) {
        if (card_needs_share(&group->cards) || request->max_tenants > 1)
            return error_set(err, ERROR_INVALID,
                             "a reservation is of whole cards; the jobs in it may take shares");
        if (group->cpu_milli || group->ram_mib || request->mode != COMPUTE_MODE_UNKNOWN)
            return error_set(err, ERROR_INVALID,
                             "a reservation is of cards alone; give --cpus, --ram and "
                             "--compute-mode to its jobs");
    }
    return request_gpus(request)
               ? 0
               : error_set(err, ERROR_INVALID, "a reservation needs at least one GPU");
}

static int book_cards(struct manager *m, struct rpc *rpc, struct booking *booking,
                      struct error *err)
{
    AUTO_REQUEST struct request *request =
        request_from_json(json_object_get(rpc->request.body, "request"), err);
    if (!request || check_request(request, err) < 0 ||
        (!booking->by_admin && check_limits(m, rpc, booking, request, err) < 0))
        return -1;
    AUTO_SNAPSHOT struct snapshot snapshot = {0};
    AUTO_TEXT struct text obstacle = {0};
    snapshot_take(&snapshot, m, NO_JOB, POOL_FULL);
    if (!place_could_ever(snapshot.pass.pool, request, &obstacle))
        return error_set(err, ERROR_REFUSED, "%s", text_get(&obstacle));
    if (booking_choose_cards(&booking->reservation, snapshot_dry_run(&snapshot), request,
                             !booking->by_admin, &obstacle))
        return 0;
    return error_set(err, ERROR_REFUSED, "the cards would not be free then: %s",
                     text_get(&obstacle));
}

static int book_hosts(struct manager *m, struct rpc *rpc, struct booking *booking,
                      struct error *err)
{
    if (!booking->by_admin)
        return error_set(err, ERROR_DENIED, "only an administrator may book maintenance");
    AUTO_SNAPSHOT struct snapshot snapshot = {0};
    snapshot_take(&snapshot, m, NO_JOB, POOL_BARE);
    AUTO_STRINGS struct strings known = {0}, named = {0};
    pool_list_hosts(snapshot.pass.pool, &known);
    json_to_strings(json_object_get(rpc->request.body, "hosts"), &named);
    for (size_t i = 0; i < named.count; i++) {
        if (!strings_contain(&known, named.items[i]))
            return error_set(err, ERROR_NOT_FOUND, "no host '%.80s'; 'gpulot nodes' lists them",
                             named.items[i]);
    }
    AUTO_TEXT struct text obstacle = {0};
    if (booking_take_hosts(&booking->reservation, &snapshot.pass, named.count ? &named : &known,
                           &obstacle))
        return 0;
    return error_set(err, ERROR_REFUSED, "the hosts would not be free then: %s",
                     text_get(&obstacle));
}

static int reply_with_booking(struct manager *m, struct rpc *rpc, const struct booking *booking)
{
    AUTO_STRINGS struct strings in_way = {0};
    booking_jobs_in_way(&booking->reservation, m->queue, &in_way);
    AUTO_FREE char *ids = strings_join(&in_way, ", ");
    if (in_way.count)
        rpc_notice(
            rpc,
            "warning: job%s %.400s ha%s no time limit, and could still be running when it begins",
            plural((int64_t)in_way.count), ids, in_way.count == 1 ? "s" : "ve");
    return json_object_update_new(rpc->reply.body, booking_to_json(m, booking));
}

/* An earlier daemon may have stored this very request, and died before it could say so. */
static const struct booking *find_resent(const struct manager *m, const struct rpc *rpc)
{
    int64_t nonce = rpc_flag(rpc, "resent") ? json_get_integer(rpc->request.body, "nonce", 0) : 0;
    size_t count = 0;
    AUTO_FREE struct booking **all = nonce ? bookings_list(m, &count) : NULL;
    for (size_t i = 0; i < count; i++) {
        if (all[i]->nonce == nonce && all[i]->owner == rpc->caller.uid)
            return all[i];
    }
    return NULL;
}

int handle_reserve(struct manager *m, struct rpc *rpc, struct error *err)
{
    const struct booking *earlier = find_resent(m, rpc);
    if (earlier)
        return reply_with_booking(m, rpc, earlier);
    manager_refresh(m);
    reservations_expire(m);
    AUTO(booking_cleanup) struct booking *booking = xcalloc(1, sizeof *booking);
    if (read_booking(m, rpc, booking, err) < 0 ||
        (rpc_flag(rpc, "maintenance") ? book_hosts : book_cards)(m, rpc, booking, err) < 0 ||
        reservations_add(m, booking, err) < 0)
        return -1;
    return reply_with_booking(m, rpc, TAKE(booking));
}

int handle_reservations(struct manager *m, struct rpc *rpc, struct error *err)
{
    (void)err;
    reservations_expire(m);
    int64_t from = json_get_integer(rpc->request.body, "from", 0);
    size_t count = 0, cards = 0;
    AUTO_FREE struct booking **all = bookings_list(m, &count);
    json_t *page = json_array();
    json_object_set_new(rpc->reply.body, "reservations", page);
    for (size_t i = 0; i < count; i++) {
        const struct reservation *reservation = &all[i]->reservation;
        if (reservation->id < from)
            continue;
        if (cards >= PAGE_CARDS)
            return json_object_set_new(rpc->reply.body, "next", json_integer(reservation->id));
        cards += reservation->grant.gpu_count + reservation->grant.task_count + all[i]->users.count;
        json_array_append_new(page, booking_to_json(m, all[i]));
    }
    return 0;
}

int handle_unreserve(struct manager *m, struct rpc *rpc, struct error *err)
{
    reservations_expire(m);
    int64_t id = json_get_integer(rpc->request.body, "reservation", 0);
    struct booking *booking = booking_find(m, id);
    if (!booking && rpc_flag(rpc, "resent") && id <= m->last_reservation)
        return 0;
    if (!booking)
        return no_such_reservation(m, id, err);
    if (!rpc->caller.is_admin && rpc->caller.uid != booking->owner)
        return error_set(err, ERROR_DENIED,
                         "reservation %" PRId64
                         " was made by %s; only they or an administrator may remove it",
                         id, user_get(m, booking->owner)->name.text);
    return reservations_remove(m, booking, err);
}

static int compare_beginnings(const void *a, const void *b)
{
    const struct reservation *first = *(struct reservation *const *)a,
                             *second = *(struct reservation *const *)b;
    if (first->span.from_ms != second->span.from_ms)
        return first->span.from_ms < second->span.from_ms ? -1 : 1;
    return first->id < second->id ? -1 : 1;
}

void reservations_add_overview(struct manager *m, json_t *reply)
{
    enum { SHOWN_MOST = 3 };
    reservations_expire(m);
    size_t count = m->queue->timeline.by_id.count;
    AUTO_FREE struct booking **all = (struct booking **)map_values(&m->queue->timeline.by_id);
    if (count)
        qsort(all, count, sizeof *all, compare_beginnings);
    json_t *first = json_array(), *booked = json_object();
    for (size_t i = 0; i < MIN(count, SHOWN_MOST); i++)
        json_array_append_new(first, booking_to_json(m, all[i]));
    for (size_t i = 0; i < count && all[i]->reservation.span.from_ms <= m->clock.wall_ms(); i++) {
        const struct reservation *reservation = &all[i]->reservation;
        const struct grant *grant = &reservation->grant;
        for (size_t j = 0; j < grant->gpu_count; j++)
            json_object_set_new(booked, grant->gpus[j].uuid, id_to_json(reservation->id));
        for (size_t j = 0; reservation->is_maintenance && j < grant->task_count; j++)
            json_object_set_new(booked, grant->tasks[j].host, id_to_json(reservation->id));
    }
    json_object_update_new(reply,
                           json_pack("{so sI so}", "reservations", first, "reservation_count",
                                     (json_int_t)count, "booked", booked));
}
