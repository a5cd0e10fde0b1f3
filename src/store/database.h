/* database.h - SQL as the store speaks it, to whichever engine is behind it.
 *
 * Parameters are written ? or ?N, and are bound in order. */
#pragma once
#include "store/store.h"

#define QUERY_MAX_VALUES 12

enum dialect { DIALECT_SQLITE, DIALECT_POSTGRES };

/* An engine's own state begins with this. */
struct store {
    const struct engine *engine;
    char *name; /* for errors */
    bool sync_wanted;
    int transaction_depth;
    int64_t last_number; /* ever given to a submission */

    /* A loop of submissions has one environment, which need not be looked up for each. */
    struct text environment; /* of every submission from `environment_since` on; or empty */
    int64_t environment_id, environment_since;
};

struct sql_value {
    enum { SQL_INTEGER, SQL_STRING, SQL_BYTES } type;
    bool null;
    int64_t integer;
    const char *bytes;
    size_t length;
};

/* One use of a statement. */
struct query {
    struct store *store;
    const char *sql;
    struct sql_value values[QUERY_MAX_VALUES];
    int count;
    void *cursor; /* the engine's; NULL until it is first run */
};

/* What the calls below, and store_sync and store_close, come down to. */
struct engine {
    enum dialect dialect;
    int64_t page_rows; /* the most rows to ask for at once */
    int (*row)(struct query *query, struct error *err);
    int (*run)(struct query *query, struct error *err);
    void (*end)(struct query *query);
    int64_t (*known)(const struct query *query, int column);
    const char *(*string)(const struct query *query, int column);
    void (*bytes)(const struct query *query, int column, struct text *bytes);
    int (*begin)(struct store *store, struct error *err);
    int (*finish)(struct store *store, int result, struct error *err);
    int (*sync)(struct store *store, struct error *err);
    void (*close)(struct store *store);
};

/* For an engine to call once the tables are there. */
MUST_USE int store_load(struct store *store, struct error *err);

struct query query_begin(struct store *store, const char *sql);
void query_end(struct query *query);
#define AUTO_QUERY AUTO(query_end)

/* Each fills the next parameter. NULL, and UNKNOWN for query_known, are SQL's NULL. Strings and
 * bytes are borrowed until the query ends. A string may hold any byte but NUL. */
void query_integer(struct query *query, int64_t number);
void query_known(struct query *query, int64_t number);
void query_string(struct query *query, const char *string);
void query_bytes(struct query *query, const struct text *bytes);

/* 1 for a row, 0 at the end, or -1. */
MUST_USE int query_row(struct query *query, struct error *err);

/* Runs a statement that writes, and gives no rows. */
MUST_USE int query_run(struct query *query, struct error *err);

/* A string lasts until the next row. Bytes are added to `bytes`. */
int64_t column_known(const struct query *query, int column);
const char *column_string(const struct query *query, int column);
void column_bytes(const struct query *query, int column, struct text *bytes);

/* The one of two spellings that the store's engine takes. */
static inline const char *in_dialect(const struct store *store, const char *sqlite,
                                     const char *postgres)
{
    return store->engine->dialect == DIALECT_SQLITE ? sqlite : postgres;
}
