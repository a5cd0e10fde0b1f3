/* The store's record of a job's earlier attempts. */
#include "store/database.h"

static int add_attempt(struct store *store, struct job_id id, const struct job_status *attempt,
                       struct error *err)
{
    AUTO_QUERY struct query query = query_begin(
        store, "INSERT INTO attempts SELECT ?1, ?2, coalesce(max(attempt), 0) + 1, ?3, ?4, ?5, ?6,"
               " ?7, ?8, ?9 FROM attempts WHERE number = ?1 AND member = ?2");
    query_integer(&query, id.number);
    query_integer(&query, id.index);
    query_string(&query, job_state_name(attempt->state));
    query_known(&query, attempt->started_ms);
    query_known(&query, attempt->ended_ms);
    query_known(&query, attempt->exit_code);
    query_known(&query, attempt->signal);
    query_string(&query, attempt->reason);
    query_string(&query, attempt->attempt);
    return query_run(&query, err);
}

int store_requeue(struct store *store, struct job_id id, const struct job_status *attempt,
                  struct error *err)
{
    if (transaction_begin(store, err) < 0)
        return -1;
    struct job_status queued = job_status_of(JOB_QUEUED);
    int result =
        add_attempt(store, id, attempt, err) < 0 ? -1 : store_update(store, id, &queued, err);
    return transaction_end(store, result, err);
}

int store_reopen(struct store *store, struct job_id id, struct error *err)
{
    AUTO_QUERY struct query keep = query_begin(
        store, "INSERT INTO attempts SELECT number, member, (SELECT coalesce(max(attempt), 0) + 1"
               " FROM attempts WHERE number = ?1 AND member = ?2), state, started_ms, ended_ms,"
               " exit_code, signal, reason, run FROM jobs"
               " WHERE number = ?1 AND member = ?2 AND run IS NOT NULL");
    AUTO_QUERY struct query reopen = query_begin(
        store, "UPDATE jobs SET state = 'queued', started_ms = NULL, ended_ms = NULL,"
               " exit_code = NULL, signal = NULL, reason = NULL, run = NULL, retried_as = NULL"
               " WHERE number = ? AND member = ?");
    query_integer(&keep, id.number);
    query_integer(&keep, id.index);
    query_integer(&reopen, id.number);
    query_integer(&reopen, id.index);
    if (transaction_begin(store, err) < 0)
        return -1;
    return transaction_end(store, query_run(&keep, err) < 0 ? -1 : query_run(&reopen, err), err);
}

int store_put_progress(struct store *store, struct job_id id, const char *progress,
                       struct error *err)
{
    AUTO_QUERY struct query query =
        query_begin(store, "UPDATE jobs SET progress = ? WHERE number = ? AND member = ?");
    query_string(&query, progress);
    query_integer(&query, id.number);
    query_integer(&query, id.index);
    return query_run(&query, err);
}

int store_each_attempt(struct store *store, struct job_id id, int64_t most, attempt_visitor *visit,
                       void *context, struct error *err)
{
    AUTO_QUERY struct query query = query_begin(
        store, "SELECT * FROM (SELECT attempt, state, started_ms, ended_ms, exit_code, signal,"
               " reason, run FROM attempts WHERE number = ? AND member = ?"
               " ORDER BY attempt DESC LIMIT ?) AS latest ORDER BY attempt");
    query_integer(&query, id.number);
    query_integer(&query, id.index);
    query_integer(&query, most);
    int found;
    while ((found = query_row(&query, err)) > 0) {
        enum job_state state = job_state_from_name(column_string(&query, 1));
        const struct job_status attempt = {state == JOB_STATE_COUNT ? JOB_LOST : state,
                                           column_known(&query, 2),
                                           column_known(&query, 3),
                                           (int)column_known(&query, 4),
                                           (int)column_known(&query, 5),
                                           column_string(&query, 6),
                                           column_string(&query, 7),
                                           UNKNOWN};
        visit((int)column_known(&query, 0), &attempt, context);
    }
    return found;
}
