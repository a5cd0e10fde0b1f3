#include "store/database.h"

#include <assert.h>

struct query query_begin(struct store *store, const char *sql)
{
    return (struct query){.store = store, .sql = sql};
}

void query_end(struct query *query)
{
    if (query->cursor)
        query->store->engine->end(query);
}

static void add_value(struct query *query, struct sql_value value)
{
    assert(query->count < QUERY_MAX_VALUES);
    query->values[query->count++] = value;
}

void query_integer(struct query *query, int64_t number)
{
    add_value(query, (struct sql_value){SQL_INTEGER, .integer = number});
}

void query_known(struct query *query, int64_t number)
{
    add_value(query, (struct sql_value){SQL_INTEGER, number == UNKNOWN, .integer = number});
}

void query_string(struct query *query, const char *string)
{
    add_value(query, (struct sql_value){SQL_STRING, !string, .bytes = string});
}

void query_bytes(struct query *query, const struct text *bytes)
{
    add_value(query,
              (struct sql_value){SQL_BYTES, .bytes = text_get(bytes), .length = bytes->length});
}

int query_row(struct query *query, struct error *err)
{
    return query->store->engine->row(query, err);
}

int query_run(struct query *query, struct error *err)
{
    return query->store->engine->run(query, err);
}

int64_t column_known(const struct query *query, int column)
{
    return query->store->engine->known(query, column);
}

const char *column_string(const struct query *query, int column)
{
    return query->store->engine->string(query, column);
}

void column_bytes(const struct query *query, int column, struct text *bytes)
{
    query->store->engine->bytes(query, column, bytes);
}

int transaction_begin(struct store *store, struct error *err)
{
    if (!store->transaction_depth && store->engine->begin(store, err) < 0)
        return -1;
    store->transaction_depth++;
    return 0;
}

int transaction_end(struct store *store, int result, struct error *err)
{
    return --store->transaction_depth ? MIN(result, 0) : store->engine->finish(store, result, err);
}

int store_sync(struct store *store, struct error *err)
{
    return store->engine->sync(store, err);
}

void store_close(struct store *store)
{
    if (!store)
        return;
    text_clear(&store->environment);
    store->engine->close(store);
}

void store_want_sync(struct store *store)
{
    store->sync_wanted = true;
}

bool store_wants_sync(const struct store *store)
{
    return store->sync_wanted;
}

int store_sync_if_wanted(struct store *store, struct error *err)
{
    bool wanted = store->sync_wanted;
    store->sync_wanted = false;
    return wanted ? store_sync(store, err) : 0;
}
