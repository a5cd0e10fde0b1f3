#include "cluster/controller/rollback.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"
#include "cluster/controller/hosts.h"
#include "manager/jobs.h"
#include "manager/restore.h"
#include "store/loss.h"

#define NAMESPACE "rollback"
/* Hosts that are up find a new server well within this. */
#define CHECK_MOST_MS 5000
/* A host that joined in the lost time is not known to be missing. */
#define CHECK_REPLACED_LEAST_MS 2000
#define GAPS_MOST 64
/* Numbers are left out in case a host has given some out, and no longer knows or has yet to say. */
#define NUMBER_MARGIN 1000
#define SILENT_NUMBER_MARGIN 100000
#define SILENT_NUMBERS_PER_LOST_S 10

struct gap {
    int64_t after_ms, before_ms; /* the stamps on either side */
    int64_t last_number;         /* that the database had at `after_ms` */
};

struct rollback {
    struct cluster_stamp stamp;
    bool stamp_is_new; /* in this step */

    /* These are stored. */
    struct gap *gaps; /* oldest first; the last is of this takeover */
    size_t gap_count;
    struct strings unheard;   /* the hosts that have yet to say what they have seen */
    int64_t checked_until_ms; /* until they have, the stamp up to which nothing is in doubt */
    bool holding;             /* waiting jobs are held until they have */
    bool unprovable;          /* some host cannot say, so the holds stay */
    int64_t unproven_number;  /* jobs up to this one may be held from such a loss */

    enum continuity continuity;
    int64_t began_ms;
    bool checking, changed;
    struct strings heard; /* since the takeover */
    struct strings asked; /* for their history */
    bool lost;            /* some host has shown a loss that has yet to be dealt with */
    int64_t highest_number;
};

static void remove_name(struct strings *names, const char *name)
{
    AUTO_STRINGS struct strings all = *names;
    *names = (struct strings){0};
    for (size_t i = 0; i < all.count; i++) {
        if (!string_equal(all.items[i], name))
            strings_add(names, all.items[i]);
    }
}

static int save(struct controller *c, struct error *err)
{
    struct rollback *r = c->rollback;
    json_t *gaps = json_array();
    for (size_t i = r->gap_count - MIN(r->gap_count, GAPS_MOST); i < r->gap_count; i++)
        json_array_append_new(gaps, json_pack("[III]", (json_int_t)r->gaps[i].after_ms,
                                              (json_int_t)r->gaps[i].before_ms,
                                              (json_int_t)r->gaps[i].last_number));
    AUTO_JSON json_t *json =
        json_pack("{so sI sI so sb sb sb sI}", "gaps", gaps, "unproven_number",
                  (json_int_t)r->unproven_number, "checked_until", (json_int_t)r->checked_until_ms,
                  "unheard", json_from_strings(&r->unheard), "holding", r->holding, "unprovable",
                  r->unprovable, "lost", r->lost, "highest_number", (json_int_t)r->highest_number);
    AUTO_FREE char *text = json_compact(json);
    r->changed = false;
    return store_kv_put(c->store, NAMESPACE, "state", text, err);
}

static int load(struct rollback *r, struct store *store, struct error *err)
{
    AUTO_TEXT struct text stamp = {0}, state = {0};
    if (store_kv_get(store, NAMESPACE, "stamp", &stamp, err) < 0 ||
        store_kv_get(store, NAMESPACE, "state", &state, err) < 0)
        return -1;
    r->stamp = (struct cluster_stamp){MAX(strtoll(text_get(&stamp), NULL, 10), 1),
                                      store_last_number(store)};
    AUTO_JSON json_t *json = json_loads(text_get(&state), 0, NULL);
    const json_t *gaps = json_object_get(json, "gaps");
    for (size_t i = 0; i < json_array_size(gaps); i++) {
        const json_t *gap = json_array_get(gaps, i);
        *ARRAY_PUSH(r->gaps, r->gap_count) = (struct gap){
            json_integer_value(json_array_get(gap, 0)), json_integer_value(json_array_get(gap, 1)),
            json_integer_value(json_array_get(gap, 2))};
    }
    json_to_strings(json_object_get(json, "unheard"), &r->unheard);
    r->checked_until_ms = json_get_integer(json, "checked_until", 0);
    r->unproven_number = json_get_integer(json, "unproven_number", 0);
    r->holding = json_get_bool(json, "holding");
    r->unprovable = json_get_bool(json, "unprovable");
    r->lost = json_get_bool(json, "lost");
    r->highest_number = json_get_integer(json, "highest_number", 0);
    return 0;
}

static void begin_checking(struct controller *c)
{
    struct rollback *r = c->rollback;
    r->checking = r->changed = true;
    r->began_ms = clock_steady_ms();
    if (!r->checked_until_ms)
        r->checked_until_ms = r->gaps[r->gap_count - 1].after_ms;
    for (size_t i = 0; i < c->host_count; i++) {
        if (!c->hosts[i]->greeted && !strings_contain(&r->unheard, c->hosts[i]->name))
            strings_add(&r->unheard, c->hosts[i]->name);
    }
}

int rollback_open(struct controller *c, enum continuity continuity, struct error *err)
{
    struct rollback *r = c->rollback = xcalloc(1, sizeof *r);
    if (load(r, c->store, err) < 0)
        return -1;
    r->continuity = continuity;
    struct cluster_stamp found = r->stamp;
    /* A message that matters has a later stamp than any host can have seen before the takeover. */
    *ARRAY_PUSH(r->gaps, r->gap_count) =
        (struct gap){found.time_ms, rollback_stamp(c, true).time_ms, found.last_number};
    if (continuity != DATABASE_SAME || r->lost)
        begin_checking(c);
    return 0;
}

void rollback_free(struct rollback *r)
{
    if (!r)
        return;
    free(r->gaps);
    strings_clear(&r->unheard);
    strings_clear(&r->heard);
    strings_clear(&r->asked);
    free(r);
}

struct cluster_stamp rollback_stamp(struct controller *c, bool matters)
{
    struct rollback *r = c->rollback;
    int64_t last_number = store_last_number(c->store);
    if (last_number != r->stamp.last_number || (matters && !r->stamp_is_new)) {
        r->stamp = (struct cluster_stamp){MAX(r->stamp.time_ms + 1, clock_wall_ms()), last_number};
        r->stamp_is_new = true;
        AUTO_FREE char *text = xasprintf("%" PRId64, r->stamp.time_ms);
        IGNORE(store_kv_put(c->store, NAMESPACE, "stamp", text, NULL));
    }
    return r->stamp;
}

int rollback_commit(struct controller *c, struct error *err)
{
    if (c->rollback->changed && save(c, err) < 0)
        return -1;
    c->rollback->stamp_is_new = false;
    store_want_sync(c->store);
    return store_sync_if_wanted(c->store, err);
}

static const struct gap *gap_around(const struct rollback *r, int64_t stamp_ms)
{
    for (const struct gap *gap = r->gaps; gap < r->gaps + r->gap_count; gap++) {
        if (gap->after_ms < stamp_ms && stamp_ms < gap->before_ms)
            return gap;
    }
    return NULL;
}

bool rollback_has_lost(const struct controller *c, const struct launch_receipt *receipt,
                       bool *job_is_stored)
{
    const struct gap *gap = gap_around(c->rollback, receipt->stamp_ms);
    *job_is_stored = gap && receipt->id.number <= gap->last_number;
    return gap;
}

static int64_t latest_stamp_in(const struct cluster_msg *hello)
{
    int64_t latest_ms = hello->stamp.time_ms;
    for (size_t i = 0; i < hello->status_count; i++)
        latest_ms = MAX(latest_ms, hello->statuses[i].receipt.stamp_ms);
    return latest_ms;
}

/* The lost controller's clock may have been ahead of ours. */
static void widen_gap(struct controller *c, int64_t seen_ms)
{
    struct rollback *r = c->rollback;
    struct gap *gap = &r->gaps[r->gap_count - 1];
    if (seen_ms < gap->before_ms)
        return;
    r->stamp.time_ms = MAX(r->stamp.time_ms, seen_ms);
    r->stamp_is_new = false;
    gap->before_ms = seen_ms + 1;
    rollback_stamp(c, true);
}

static bool has_new_lineage(const struct cluster_host *host, const struct node_report *report)
{
    const char *before = host ? host->report->lineage : NULL;
    return before && report->lineage && !string_equal(before, report->lineage);
}

enum recall rollback_take_hello(struct controller *c, const struct cluster_msg *hello)
{
    struct rollback *r = c->rollback;
    const struct cluster_host *host = hosts_find(c, hello->from);
    int64_t seen_ms = latest_stamp_in(hello);
    if (!strings_contain(&r->heard, hello->from)) {
        strings_add(&r->heard, hello->from);
        widen_gap(c, seen_ms);
    }
    const struct gap *gap = gap_around(r, seen_ms);
    remove_name(&r->asked, hello->from);
    if (gap) {
        if (!r->checking && gap == &r->gaps[r->gap_count - 1] && r->continuity == DATABASE_SAME) {
            r->continuity = DATABASE_REPLACED;
            begin_checking(c);
        }
        r->lost = r->changed = true;
        r->highest_number = MAX(r->highest_number, hello->stamp.last_number);
    }
    /* A backup that was made during a check has the gap of that time too, still unexamined. */
    int64_t after_ms = gap ? gap->after_ms : 0;
    if (r->checked_until_ms)
        after_ms = MIN(after_ms, r->checked_until_ms);
    if (gap && hello->history.after != after_ms) {
        strings_add(&r->asked, hello->from);
        controller_send(c, hello->from,
                        (struct cluster_msg){MSG_GET_HISTORY, .history.after = after_ms});
        return RECALL_ASKED_FOR;
    }

    bool was_unheard = strings_contain(&r->unheard, hello->from);
    bool in_doubt = r->lost || r->holding || r->continuity == DATABASE_REPLACED;
    bool whole = !has_new_lineage(host, hello->report) && (!gap || hello->history.complete) &&
                 (seen_ms || !was_unheard || !in_doubt);
    if (was_unheard || gap) {
        remove_name(&r->unheard, hello->from);
        r->unprovable = r->unprovable || !whole;
        r->changed = true;
    }
    if (!whole)
        return RECALL_PARTIAL;
    /* A second hello may have crossed a launch on its way. */
    return gap && !(host && host->greeted) ? RECALL_AHEAD : RECALL_WHOLE;
}

bool rollback_awaits_history(const struct controller *c, const char *host)
{
    return strings_contain(&c->rollback->asked, host);
}

bool rollback_doubts_host(const struct controller *c, const char *host)
{
    return strings_contain(&c->rollback->unheard, host);
}

void rollback_forget_host(struct controller *c, const char *host)
{
    struct rollback *r = c->rollback;
    if (!strings_contain(&r->unheard, host))
        return;
    remove_name(&r->unheard, host);
    r->unprovable = r->changed = true;
}

bool rollback_is_checking(const struct controller *c)
{
    return c->rollback->checking;
}

/* An active job is settled by its host's hello, and a job that was held anyway starts on nobody's
 * word but its holder's. */
static bool needs_no_hold(const struct job *job, void *context)
{
    const struct rollback *r = context;
    bool is_new = job->entry.id.number > r->gaps[r->gap_count - 1].last_number;
    return job->state != JOB_QUEUED || is_new;
}

static int skip_numbers(struct controller *c, bool some_are_silent, struct error *err)
{
    const struct rollback *r = c->rollback;
    int64_t lost_s = r->checked_until_ms > 1 ? (r->stamp.time_ms - r->checked_until_ms) / 1000 : 0;
    int64_t margin =
        some_are_silent ? SILENT_NUMBER_MARGIN + lost_s * SILENT_NUMBERS_PER_LOST_S : NUMBER_MARGIN;
    int64_t highest = MAX(r->highest_number, store_last_number(c->store));
    return store_skip_numbers(c->store, (highest / NUMBER_MARGIN + 1) * NUMBER_MARGIN + margin,
                              err);
}

static int note_loss(struct controller *c, int64_t held, struct error *err)
{
    const struct rollback *r = c->rollback;
    AUTO_TEXT struct text words = {0};
    text_add(&words, r->lost
                         ? "the cluster's database was found to have gone back in time, so the "
                           "submissions, cancels and other changes since then are lost"
                         : "the cluster's database was replaced, and may have gone back in time");
    if (held)
        text_addf(&words, "; %" PRId64 " waiting job%s may have run since, and %s held", held,
                  plural(held), held == 1 ? "is" : "are");
    AUTO_FREE char *unheard = strings_join(&r->unheard, ", ");
    if (held && !r->unprovable)
        text_addf(&words, " until there is word from %.200s", unheard);
    text_addf(&words, "; new jobs are numbered from %" PRId64, store_last_number(c->store) + 1);
    log_notice("%s", words.data);
    struct store_loss loss = {clock_wall_ms(), .jobs_missing = r->lost};
    STRING_COPY(loss.text, words.data);
    return store_loss_write(c->store, &loss, err);
}

/* Ends a check, or deals with a loss that a host has shown since. */
static int settle(struct controller *c, struct error *err)
{
    struct rollback *r = c->rollback;
    /* A loss is likely, even if no host has shown one. */
    bool suspect = r->checking && r->continuity == DATABASE_REPLACED;

    bool all_known = !r->unheard.count && !r->unprovable;
    bool holds = (r->lost || suspect) && !all_known;
    int64_t held = 0;
    if ((r->lost || holds) && skip_numbers(c, holds, err) < 0)
        return -1;
    if (holds && manager_hold_restored(c->manager, needs_no_hold, r, &held, err) < 0)
        return -1;
    if ((r->lost || held) && note_loss(c, held, err) < 0)
        return -1;
    r->holding = r->holding || holds;
    r->lost = r->checking = false;
    r->changed = true;
    return 0;
}

int rollback_step(struct controller *c, struct error *err)
{
    struct rollback *r = c->rollback;
    bool suspect = r->checking && r->continuity == DATABASE_REPLACED;
    if (r->checking) {
        int64_t taken_ms = clock_steady_ms() - r->began_ms;
        if (taken_ms < (r->unheard.count || r->asked.count ? CHECK_MOST_MS
                        : suspect                          ? CHECK_REPLACED_LEAST_MS
                                                           : 0))
            return 0;
        if (settle(c, err) < 0 || postgres_note_checked(c->store, err) < 0)
            return -1;
    } else if (r->lost && settle(c, err) < 0) {
        return -1;
    }
    if (r->unheard.count || !(r->checked_until_ms || r->holding || r->unprovable))
        return 0;
    bool releases = r->holding && !r->unprovable;
    if (r->holding && r->unprovable)
        r->unproven_number = r->gaps[r->gap_count - 1].last_number;
    r->holding = r->unprovable = false;
    r->checked_until_ms = 0;
    r->changed = true;
    return releases ? manager_release_restored(c->manager, r->unproven_number, err) : 0;
}
