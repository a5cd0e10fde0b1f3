/* Changes to a stored description. A job has its submission's, unless it names a revision. */
#include "store/database.h"

#define ENDED_AND_UNREVISED "number = ?1 AND ended_ms IS NOT NULL AND revision IS NULL"
#define LAST_REVISION "(SELECT coalesce(max(revision), 0) FROM revisions WHERE number = ?1)"

static int keep_revision(struct store *store, int64_t number, struct error *err)
{
    AUTO_QUERY struct query copy = query_begin(
        store, "INSERT INTO revisions SELECT number, " LAST_REVISION " + 1, name, priority,"
               " request, terms FROM submissions WHERE number = ?1"
               " AND EXISTS (SELECT 1 FROM jobs WHERE " ENDED_AND_UNREVISED ")");
    AUTO_QUERY struct query mark = query_begin(store, "UPDATE jobs SET revision = " LAST_REVISION
                                                      " WHERE " ENDED_AND_UNREVISED);
    query_integer(&copy, number);
    query_integer(&mark, number);
    return query_run(&copy, err) < 0 ? -1 : query_run(&mark, err);
}

static int amend(struct store *store, int64_t number, const struct submission_row *row,
                 struct error *err)
{
    AUTO_QUERY struct query query = query_begin(
        store,
        "UPDATE submissions SET name = ?, priority = ?, request = ?, terms = ? WHERE number = ?");
    query_string(&query, row->name);
    query_integer(&query, row->priority);
    query_string(&query, row->request);
    query_string(&query, row->spec);
    query_integer(&query, number);
    AUTO_QUERY struct query unify =
        query_begin(store, "UPDATE jobs SET revision = NULL WHERE number = ? AND ended_ms IS NULL "
                           "AND revision IS NOT NULL");
    query_integer(&unify, number);
    return query_run(&query, err) < 0 ? -1 : query_run(&unify, err);
}

int store_amend(struct store *store, int64_t number, const struct submission_row *row,
                struct error *err)
{
    if (transaction_begin(store, err) < 0)
        return -1;
    int result = keep_revision(store, number, err) < 0 ? -1 : amend(store, number, row, err);
    return transaction_end(store, result, err);
}

static int add_revision(struct store *store, int64_t number, const struct submission_row *row,
                        struct error *err)
{
    AUTO_QUERY struct query query = query_begin(
        store, "INSERT INTO revisions VALUES (?1, " LAST_REVISION " + 1, ?2, ?3, ?4, ?5)");
    query_integer(&query, number);
    query_string(&query, row->name);
    query_integer(&query, row->priority);
    query_string(&query, row->request);
    query_string(&query, row->spec);
    return query_run(&query, err);
}

int store_revise(struct store *store, const struct job_id *ids, size_t count,
                 const struct submission_row *row, struct error *err)
{
    if (transaction_begin(store, err) < 0)
        return -1;
    int result = add_revision(store, ids->number, row, err);
    for (size_t i = 0; i < count && result == 0; i++) {
        AUTO_QUERY struct query mark =
            query_begin(store, "UPDATE jobs SET revision = " LAST_REVISION
                               " WHERE number = ?1 AND member = ?2");
        query_integer(&mark, ids[i].number);
        query_integer(&mark, ids[i].index);
        result = query_run(&mark, err);
    }
    return transaction_end(store, result, err);
}
