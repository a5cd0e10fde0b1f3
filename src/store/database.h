/* database.h - the store's SQLite connection: cached statements, transactions and errors. */
#pragma once
#include <sqlite3.h>

#include "base/map.h"
#include "store/store.h"

struct store {
    sqlite3 *db;
    char *path;
    struct map statements;
    bool unsynced;
};

/* One use of a statement. After a failure the calls below do nothing, and the next query_row or
 * query_run reports it. */
struct query {
    struct store *store;
    sqlite3_stmt *statement;
    int status, bound;
};

struct query query_begin(struct store *store, const char *sql);
void query_end(struct query *query);
#define AUTO_QUERY AUTO(query_end)

/* Each fills the next parameter. NULL, and UNKNOWN for query_known, are SQL's NULL. Strings and
 * bytes are borrowed until the query ends. */
void query_integer(struct query *query, int64_t number);
void query_known(struct query *query, int64_t number);
void query_string(struct query *query, const char *string);
void query_bytes(struct query *query, const struct text *bytes);

/* 1 for a row, 0 at the end, or -1. */
MUST_USE int query_row(struct query *query, struct error *err);

/* Runs a statement that gives no rows. */
MUST_USE int query_run(struct query *query, struct error *err);

int64_t column_known(const struct query *query, int column);
const char *column_string(const struct query *query, int column);

MUST_USE int transaction_begin(struct store *store, struct error *err);

/* Commits if `result` is 0, and otherwise, or if that fails, rolls back. Returns 0 or -1. */
MUST_USE int transaction_end(struct store *store, int result, struct error *err);
