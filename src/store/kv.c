/* The store's key-value table. */
#include "store/database.h"

int store_kv_put(struct store *store, const char *namespace, const char *key, const char *value,
                 struct error *err)
{
    AUTO_QUERY struct query query =
        query_begin(store, value ? "INSERT INTO notes VALUES (?, ?, ?)"
                                   " ON CONFLICT (topic, key) DO UPDATE SET value = excluded.value"
                                 : "DELETE FROM notes WHERE topic = ? AND key = ?");
    query_string(&query, namespace);
    query_string(&query, key);
    if (value)
        query_string(&query, value);
    return query_run(&query, err);
}

int store_kv_get(struct store *store, const char *namespace, const char *key, struct text *value,
                 struct error *err)
{
    AUTO_QUERY struct query query =
        query_begin(store, "SELECT value FROM notes WHERE topic = ? AND key = ?");
    query_string(&query, namespace);
    query_string(&query, key);
    int found = query_row(&query, err);
    if (found > 0)
        text_add(value, column_string(&query, 0));
    return found < 0 ? -1 : 0;
}

int store_kv_each(struct store *store, const char *namespace, kv_visitor *visit, void *context,
                  struct error *err)
{
    AUTO_QUERY struct query query =
        query_begin(store, "SELECT key, value FROM notes WHERE topic = ?");
    query_string(&query, namespace);
    int found;
    while ((found = query_row(&query, err)) > 0)
        visit(column_string(&query, 0), column_string(&query, 1), context);
    return found;
}
