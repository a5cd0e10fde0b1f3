/* store_prune: forgetting old jobs. */
#include "base/alloc.h"
#include "store/database.h"

/* Moves `before_ms` forward until only `keep` jobs ended at or after it. */
static int find_cutoff(struct store *store, int64_t keep, int64_t *before_ms, struct error *err)
{
    AUTO_QUERY struct query query =
        query_begin(store, "SELECT ended_ms FROM jobs WHERE ended_ms IS NOT NULL"
                           " ORDER BY ended_ms DESC LIMIT 1 OFFSET ?");
    query_integer(&query, keep);
    int found = query_row(&query, err);
    if (found > 0)
        *before_ms = MAX(*before_ms, column_known(&query, 0) + 1);
    return found < 0 ? -1 : 0;
}

#define SELECT_OLD(index)                                                                        \
    "SELECT number FROM (SELECT DISTINCT number FROM jobs " index " WHERE ended_ms < ?1) AS old" \
    " WHERE NOT EXISTS (SELECT 1 FROM jobs WHERE number = old.number"                            \
    " AND coalesce(ended_ms, ?1) >= ?1) LIMIT ?2"

static int find_numbers(struct store *store, int64_t before_ms, int64_t most, int64_t **numbers,
                        size_t *count, struct error *err)
{
    AUTO_QUERY struct query query =
        query_begin(store, in_dialect(store, SELECT_OLD("INDEXED BY jobs_by_end"), SELECT_OLD("")));
    query_integer(&query, before_ms);
    query_integer(&query, most);
    int found;
    while ((found = query_row(&query, err)) > 0)
        *ARRAY_PUSH(*numbers, *count) = column_known(&query, 0);
    return found;
}

static int run(struct store *store, const char *sql, int64_t number, struct error *err)
{
    AUTO_QUERY struct query query = query_begin(store, sql);
    if (number != UNKNOWN)
        query_integer(&query, number);
    return query_run(&query, err);
}

/* Returns how many jobs it had, or -1. */
static int64_t remove_submission(struct store *store, int64_t number, struct error *err)
{
    AUTO_QUERY struct query count =
        query_begin(store, "SELECT count(*) FROM jobs WHERE number = ?");
    query_integer(&count, number);
    if (query_row(&count, err) < 0 ||
        run(store, "DELETE FROM jobs WHERE number = ?", number, err) < 0 ||
        run(store, "DELETE FROM attempts WHERE number = ?", number, err) < 0 ||
        run(store, "DELETE FROM revisions WHERE number = ?", number, err) < 0 ||
        run(store, "DELETE FROM submissions WHERE number = ?", number, err) < 0)
        return -1;
    return column_known(&count, 0);
}

int64_t store_prune(struct store *store, int64_t before_ms, int64_t keep, int64_t most,
                    prune_check *may_go, void *context, struct error *err)
{
    AUTO_FREE int64_t *numbers = NULL;
    size_t count = 0;
    if (find_cutoff(store, keep, &before_ms, err) < 0 ||
        find_numbers(store, before_ms, most, &numbers, &count, err) < 0)
        return -1;
    if (count == 0)
        return 0;
    text_clear(&store->environment); /* its row may go */
    if (transaction_begin(store, err) < 0)
        return -1;
    /* The row that has the last number may go. */
    int result = store_skip_numbers(store, store->last_number, err);
    int64_t removed = 0;
    for (size_t i = 0; i < count && removed < most && result == 0; i++) {
        int goes = may_go(numbers[i], context, err);
        int64_t members = goes > 0 ? remove_submission(store, numbers[i], err) : goes;
        result = members < 0 ? -1 : 0;
        removed += members;
    }
    /* This reads every submission, so it waits for the last of a series of calls. */
    if (result == 0 && removed < most)
        result = run(store,
                     "DELETE FROM environments WHERE id NOT IN"
                     " (SELECT environment FROM submissions WHERE environment IS NOT NULL)",
                     UNKNOWN, err);
    return transaction_end(store, result, err) < 0 ? -1 : removed;
}
