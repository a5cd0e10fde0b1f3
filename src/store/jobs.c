/* The store's reads and writes of jobs. */
#include <inttypes.h>

#include "base/alloc.h"
#include "store/database.h"

/* How many submissions back a nonce is looked for. Numbers are no measure, since they may jump. */
#define NONCE_REACH 100000
#define SHORT_SPAN_JOBS 10000

static int find_environment(struct store *store, const struct text *body, int64_t *id,
                            struct error *err)
{
    int64_t hash = (int64_t)bytes_hash(body->data, body->length);
    AUTO_QUERY struct query find =
        query_begin(store, "SELECT id FROM environments WHERE hash = ? AND body = ?");
    query_integer(&find, hash);
    query_bytes(&find, body);
    int found = query_row(&find, err);
    if (found) {
        *id = found > 0 ? column_known(&find, 0) : UNKNOWN;
        return found > 0 ? 0 : -1;
    }
    AUTO_QUERY struct query next =
        query_begin(store, "SELECT coalesce(max(id), 0) + 1 FROM environments");
    if (query_row(&next, err) < 0)
        return -1;
    *id = column_known(&next, 0);
    AUTO_QUERY struct query add = query_begin(store, "INSERT INTO environments VALUES (?, ?, ?)");
    query_integer(&add, *id);
    query_integer(&add, hash);
    query_bytes(&add, body);
    return query_run(&add, err);
}

static int add_submission(struct store *store, const struct new_jobs *jobs, int64_t number,
                          int64_t environment, struct error *err)
{
    AUTO_QUERY struct query query =
        query_begin(store, "INSERT INTO submissions VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)");
    query_integer(&query, number);
    const struct submission_row *row = &jobs->submission;
    query_integer(&query, row->owner);
    query_string(&query, row->name);
    query_integer(&query, row->priority);
    query_integer(&query, row->foreground);
    query_string(&query, row->request);
    query_string(&query, row->spec);
    query_integer(&query, row->submitted_ms);
    query_known(&query, environment);
    query_known(&query, jobs->nonce);
    query_string(&query, jobs->script);
    return query_run(&query, err);
}

static int add_member(struct store *store, const struct new_jobs *jobs, int64_t number, size_t i,
                      struct error *err)
{
    AUTO_QUERY struct query add =
        query_begin(store, "INSERT INTO jobs (number, member, line, state) VALUES (?, ?, ?, ?)");
    query_integer(&add, number);
    query_integer(&add, jobs->indexes[i]);
    query_string(&add, jobs->lines ? jobs->lines[i] : NULL);
    query_string(&add, job_state_name(jobs->state));
    if (query_run(&add, err) < 0)
        return -1;
    if (jobs->retry_of == UNKNOWN)
        return 0;
    AUTO_QUERY struct query mark =
        query_begin(store, "UPDATE jobs SET retried_as = ? WHERE number = ? AND member = ?");
    query_integer(&mark, number);
    query_integer(&mark, jobs->retry_of);
    query_integer(&mark, jobs->indexes[i]);
    return query_run(&mark, err);
}

int store_add(struct store *store, const struct new_jobs *jobs, int64_t *number, struct error *err)
{
    if (transaction_begin(store, err) < 0)
        return -1;
    *number = store->last_number + 1;
    const struct text *body = jobs->environment;
    bool same = body->length && body->length == store->environment.length &&
                memcmp(body->data, store->environment.data, body->length) == 0;
    int64_t environment = same ? store->environment_id : UNKNOWN;
    int result = body->length && !same ? find_environment(store, body, &environment, err) : 0;
    if (result == 0)
        result = add_submission(store, jobs, *number, environment, err);
    for (size_t i = 0; i < jobs->count && result == 0; i++)
        result = add_member(store, jobs, *number, i, err);
    if (result == 0 && jobs->event.body)
        result = store_add_event(store, &jobs->event, err);
    if (transaction_end(store, result, err) < 0)
        return -1;
    store->last_number = *number;
    if (!same) {
        text_clear(&store->environment);
        text_add_bytes(&store->environment, body->data, body->length);
        store->environment_id = environment;
        store->environment_since = *number;
    }
    return 0;
}

int store_load(struct store *store, struct error *err)
{
    AUTO_QUERY struct query query = query_begin(
        store, "SELECT (SELECT max(number) FROM submissions), (SELECT CAST(value AS BIGINT)"
               " FROM notes WHERE topic = 'store' AND key = 'last_number')");
    if (query_row(&query, err) < 0)
        return -1;
    store->last_number = MAX(MAX(column_known(&query, 0), column_known(&query, 1)), 0);
    return 0;
}

int64_t store_last_number(const struct store *store)
{
    return store->last_number;
}

int store_skip_numbers(struct store *store, int64_t number, struct error *err)
{
    number = MAX(number, store->last_number);
    AUTO_FREE char *text = xasprintf("%" PRId64, number);
    if (store_kv_put(store, "store", "last_number", text, err) < 0)
        return -1;
    store->last_number = number;
    return 0;
}

int store_find_nonce(struct store *store, unsigned owner, int64_t nonce, int64_t *number,
                     struct error *err)
{
    AUTO_QUERY struct query query = query_begin(
        store, "SELECT number FROM (SELECT number, owner, nonce FROM submissions"
               " ORDER BY number DESC LIMIT ?) AS recent WHERE owner = ? AND nonce = ? LIMIT 1");
    query_integer(&query, NONCE_REACH);
    query_integer(&query, owner);
    query_integer(&query, nonce);

    int found = query_row(&query, err);
    *number = found > 0 ? column_known(&query, 0) : UNKNOWN;
    return MIN(found, 0);
}

#define UPDATE_JOB(more)                                                                     \
    "UPDATE jobs SET state = ?1, started_ms = ?2, exit_code = ?4, signal = ?5, reason = ?6," \
    " run = ?7, held_by = ?10" more " WHERE number = ?8 AND member = ?9"

int store_update(struct store *store, struct job_id id, const struct job_status *status,
                 struct error *err)
{
    /* Naming ended_ms would rewrite a page of its index even with no change. */
    AUTO_QUERY struct query query = query_begin(
        store, status->ended_ms == UNKNOWN ? UPDATE_JOB("") : UPDATE_JOB(", ended_ms = ?3"));
    query_string(&query, job_state_name(status->state));
    query_known(&query, status->started_ms);
    query_known(&query, status->ended_ms);
    query_known(&query, status->exit_code);
    query_known(&query, status->signal);
    query_string(&query, status->reason);
    query_string(&query, status->attempt);
    query_integer(&query, id.number);
    query_integer(&query, id.index);
    query_known(&query, status->held_by);
    return query_run(&query, err);
}

struct job_status job_status_of(enum job_state state)
{
    return (struct job_status){state, UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN, .held_by = UNKNOWN};
}

int job_row_spec(const struct job_row *row, struct job_spec *spec, struct error *err)
{
    spec->owner = row->submission.owner;
    spec->name = xstrdup(row->submission.name);
    spec->sched.priority = row->submission.priority;
    if (job_spec_decode(spec, row->submission.spec, err) < 0)
        return error_wrap(err, "job %s", job_id_label(row->id).text);
    return 0;
}

struct job_filter job_filter_all(void)
{
    return (struct job_filter){
        .first = {0, NO_INDEX},
        .last = {INT64_MAX, INT32_MAX},
        .owner = UNKNOWN,
        .ended_from_ms = UNKNOWN,
        .limit = UNKNOWN,
    };
}

struct job_filter job_filter_id(struct job_id id)
{
    struct job_filter filter = job_filter_all();
    filter.first = filter.last = id;
    if (id.index == NO_INDEX)
        filter.last.index = INT32_MAX;
    return filter;
}

static void bind_range(struct query *query, const struct job_filter *filter)
{
    query_integer(query, filter->first.number);
    query_integer(query, filter->first.index);
    query_integer(query, filter->last.number);
    query_integer(query, filter->last.index);
}

static struct job_row read_row(const struct query *query)
{
    return (struct job_row){
        .id = {column_known(query, 0), (int)column_known(query, 1)},
        .submission.owner = (unsigned)column_known(query, 2),
        .submission.name = column_string(query, 3),
        .submission.priority = (int)column_known(query, 4),
        .submission.foreground = column_known(query, 5),
        .submission.request = column_string(query, 6),
        .submission.spec = column_string(query, 7),
        .submission.submitted_ms = column_known(query, 8),
        .line = column_string(query, 9),
        .status.state = job_state_from_name(column_string(query, 10)),
        .status.started_ms = column_known(query, 11),
        .status.ended_ms = column_known(query, 12),
        .status.exit_code = (int)column_known(query, 13),
        .status.signal = (int)column_known(query, 14),
        .status.reason = column_string(query, 15),
        .status.attempt = column_string(query, 16),
        .retried_as = column_known(query, 17),
        .status.held_by = column_known(query, 18),
        .revision = column_known(query, 19),
        .progress = column_string(query, 20),
    };
}

/* PostgreSQL cannot end a scan at a bound on two columns, so one submission has its own spelling.
 */
#define IN_RANGE "(jobs.number, member) >= (?1, ?2) AND (jobs.number, member) <= (?3, ?4)"
#define IN_SUBMISSION "jobs.number = ?1 AND ?3 = ?1 AND member BETWEEN ?2 AND ?4"

#define SELECT_JOBS(spec, tables, condition)                                                    \
    "SELECT jobs.number, member, owner, name, priority, foreground, request, " spec             \
    ", submitted_ms,"                                                                           \
    " line, state, started_ms, ended_ms, exit_code, signal, reason, run, retried_as, held_by,"  \
    " revision, progress FROM " tables " WHERE submissions.number = jobs.number AND " condition \
    " AND (?5 = 0 OR (ended_ms IS NOT NULL AND state <> 'done' AND retried_as IS NULL))"        \
    " AND (?6 IS NULL OR owner = ?6) AND (?7 IS NULL OR ended_ms >= ?7)"                        \
    " ORDER BY jobs.number, member LIMIT ?8"

/* A long command need not cross the network again for each member of its array. */
#define SPEC_ONCE                                                                            \
    "CASE WHEN lag(jobs.number) OVER (ORDER BY jobs.number, member) = jobs.number THEN NULL" \
    " ELSE terms END"

/* Each engine's way of being made to walk `jobs`, and look the submissions up. */
#define SELECT_IN_DIALECT(store, index, condition)                                               \
    in_dialect(store, SELECT_JOBS("terms", "jobs " index " CROSS JOIN submissions", condition),  \
               SELECT_JOBS(SPEC_ONCE,                                                            \
                           "jobs, LATERAL (SELECT * FROM submissions WHERE number = jobs.number" \
                           " OFFSET 0) AS submissions",                                          \
                           condition))

/* Adding 0 keeps the planner from walking the jobs by id. */
#define ENDED_IN_RANGE                                     \
    "SELECT number, member FROM jobs WHERE ended_ms >= ?7" \
    " AND (number + 0, member) >= (?1, ?2) AND (number + 0, member) <= (?3, ?4)"

/* Each page that is taken from the index of ends reads the whole span. So the index serves a short
 * span, and the jobs of a long one are found by id. */
static int check_few_ended(struct store *store, const struct job_filter *filter, bool *few,
                           struct error *err)
{
    if (filter->ended_from_ms == UNKNOWN || filter->live_only ||
        filter->first.number == filter->last.number)
        return 0;
    AUTO_QUERY struct query query = query_begin(
        store, "SELECT ended_ms FROM jobs WHERE ended_ms >= ? ORDER BY ended_ms LIMIT 1 OFFSET ?");
    query_integer(&query, filter->ended_from_ms);
    query_integer(&query, SHORT_SPAN_JOBS);
    int found = query_row(&query, err);
    *few = !found;
    return MIN(found, 0);
}

int store_narrow_to_last_ends(struct store *store, int64_t most, int64_t *from_ms,
                              struct error *err)
{
    AUTO_QUERY struct query query = query_begin(
        store,
        "SELECT ended_ms FROM jobs WHERE ended_ms >= ? ORDER BY ended_ms DESC LIMIT 1 OFFSET ?");
    query_integer(&query, *from_ms);
    query_integer(&query, most);
    int found = query_row(&query, err);
    if (found > 0)
        *from_ms = column_known(&query, 0) + 1;
    return MIN(found, 0);
}

static const char *select_for(const struct store *store, const struct job_filter *filter,
                              bool few_ended)
{
    if (filter->live_only)
        return SELECT_IN_DIALECT(store, "INDEXED BY jobs_by_end", "ended_ms IS NULL AND " IN_RANGE);
    if (few_ended)
        return SELECT_IN_DIALECT(store, "", "(jobs.number, member) IN (" ENDED_IN_RANGE ")");
    if (filter->first.number == filter->last.number)
        return SELECT_IN_DIALECT(store, "", IN_SUBMISSION);
    return SELECT_IN_DIALECT(store, "", IN_RANGE);
}

/* The description of those jobs that do not have their submission's. */
struct revision {
    int64_t number, revision;
    int priority;
    char *name, *request, *spec;
};

static void revision_clear(struct revision *revision)
{
    free(revision->name);
    free(revision->request);
    free(revision->spec);
}

/* `last` is the revision that was read last, which the next row probably has too. */
static int apply_revision(struct store *store, int64_t revision, struct revision *last,
                          struct job_row *row, struct error *err)
{
    if (last->number != row->id.number || last->revision != revision) {
        AUTO_QUERY struct query query =
            query_begin(store, "SELECT priority, name, request, terms FROM revisions"
                               " WHERE number = ? AND revision = ?");
        query_integer(&query, row->id.number);
        query_integer(&query, revision);
        int found = query_row(&query, err);
        if (found <= 0)
            return found;
        revision_clear(last);
        *last = (struct revision){row->id.number,
                                  revision,
                                  (int)column_known(&query, 0),
                                  xstrdup(column_string(&query, 1)),
                                  xstrdup(column_string(&query, 2)),
                                  xstrdup(column_string(&query, 3))};
    }
    row->submission.priority = last->priority;
    row->submission.name = last->name;
    row->submission.request = last->request;
    row->submission.spec = last->spec;
    return 0;
}

/* Visits up to `most` rows, and moves `filter->first` past them. Returns how many, or -1. */
static int64_t visit_page(struct store *store, struct job_filter *filter, bool few_ended,
                          int64_t most, job_visitor *visit, void *context, struct error *err)
{
    AUTO_QUERY struct query query = query_begin(store, select_for(store, filter, few_ended));
    bind_range(&query, filter);
    query_integer(&query, filter->unsuccessful_only);
    query_known(&query, filter->owner);
    query_known(&query, filter->ended_from_ms);
    query_integer(&query, most);
    AUTO_FREE char *last_spec = NULL;
    AUTO(revision_clear) struct revision last_revision = {0};
    int64_t count = 0;
    int found;
    for (; (found = query_row(&query, err)) > 0; count++) {
        struct job_row row = read_row(&query);
        if (!row.submission.spec) {
            row.submission.spec = last_spec;
        } else if (store->engine->dialect == DIALECT_POSTGRES && row.id.index != NO_INDEX) {
            free(last_spec);
            last_spec = xstrdup(row.submission.spec);
        }
        if (row.status.state == JOB_STATE_COUNT)
            return error_set(err, ERROR_INVALID, "%s: job %s has an unknown state", store->name,
                             job_id_label(row.id).text);
        if ((row.revision != UNKNOWN &&
             apply_revision(store, row.revision, &last_revision, &row, err) < 0) ||
            visit(&row, context, err) < 0)
            return -1;
        filter->first = row.id.index == INT32_MAX
                            ? (struct job_id){row.id.number + 1, NO_INDEX}
                            : (struct job_id){row.id.number, row.id.index + 1};
    }
    return found < 0 ? -1 : count;
}

int store_each(struct store *store, const struct job_filter *filter, job_visitor *visit,
               void *context, struct error *err)
{
    struct job_filter rest = *filter;
    bool few_ended = false;
    if (check_few_ended(store, filter, &few_ended, err) < 0)
        return -1;
    for (int64_t left = filter->limit == UNKNOWN ? INT64_MAX : filter->limit; left > 0;) {
        int64_t most = MIN(left, store->engine->page_rows);
        int64_t count = visit_page(store, &rest, few_ended, most, visit, context, err);
        if (count < most)
            return count < 0 ? -1 : 0;
        left -= count;
    }
    return 0;
}

int store_tally(struct store *store, struct job_id id, int64_t in_state[JOB_STATE_COUNT],
                struct error *err)
{
    AUTO_QUERY struct query query = query_begin(
        store, "SELECT state, count(*) FROM jobs WHERE " IN_SUBMISSION " GROUP BY state");
    struct job_filter filter = job_filter_id(id);
    bind_range(&query, &filter);
    memset(in_state, 0, JOB_STATE_COUNT * sizeof *in_state);
    int found;
    while ((found = query_row(&query, err)) > 0) {
        enum job_state state = job_state_from_name(column_string(&query, 0));
        in_state[state == JOB_STATE_COUNT ? JOB_LOST : state] += column_known(&query, 1);
    }
    return found;
}

int store_environment(struct store *store, int64_t number, struct text *environment,
                      struct error *err)
{
    if (store->environment.length && number >= store->environment_since) {
        text_add_bytes(environment, store->environment.data, store->environment.length);
        return 0;
    }
    AUTO_QUERY struct query query = query_begin(
        store,
        "SELECT body FROM submissions JOIN environments ON id = environment WHERE number = ?");
    query_integer(&query, number);
    int found = query_row(&query, err);
    if (found > 0)
        column_bytes(&query, 0, environment);
    return found < 0 ? -1 : 0;
}

int store_script(struct store *store, int64_t number, char **script, struct error *err)
{
    AUTO_QUERY struct query query =
        query_begin(store, "SELECT script FROM submissions WHERE number = ?");
    query_integer(&query, number);
    int found = query_row(&query, err);
    *script = found > 0 ? xstrdup(column_string(&query, 0)) : NULL;
    return MIN(found, 0);
}
