#include "cluster/db/msg_queue.h"

#include <inttypes.h>
#include <string.h>

#include "base/alloc.h"
#include "cluster/proto/membership.h"
#include "postgres/postgres.h"
#include "postgres/schema.h"

#define TAKE_AT_ONCE 64

struct store *msg_queue_connect(const struct instance *instance, const char *role,
                                struct error *err)
{
    AUTO_JSON json_t *membership = membership_read(instance, err);
    AUTO_FREE char *name = xasprintf("gpulot %s %s", role, instance->host.name);
    struct store *store =
        membership ? postgres_connect(json_object_get(membership, "postgres"), name, err) : NULL;
    AUTO_FREE char *id = store ? schema_cluster_id(store, err) : NULL;
    if (id && string_equal(id, json_get_string(membership, "cluster", "")))
        return store;
    if (id)
        error_set(err, ERROR_REFUSED, "the database holds another cluster than this host joined");
    store_close(store);
    return NULL;
}

static char *channel_of(const char *recipient)
{
    return xasprintf("gpulot_%016" PRIx64, bytes_hash(recipient, strlen(recipient)));
}

static int run_for(struct store *store, const char *sql, const char *name, struct error *err)
{
    AUTO_QUERY struct query query = query_begin(store, sql);
    query_string(&query, name);
    return query_run(&query, err);
}

int msg_queue_discard(struct store *store, const char *recipient, struct error *err)
{
    return run_for(store, "DELETE FROM mail WHERE recipient = ?", recipient, err);
}

int msg_queue_listen(struct store *store, const char *recipient, struct error *err)
{
    AUTO_FREE char *channel = channel_of(recipient);
    AUTO_FREE char *sql = xasprintf("LISTEN %s", channel);
    if (postgres_script(store, sql, err) < 0 || msg_queue_discard(store, recipient, err) < 0)
        return -1;
    return store_sync(store, err);
}

int msg_queue_send(struct store *store, const char *recipient, const struct text *bytes,
                   struct error *err)
{
    AUTO_FREE char *channel = channel_of(recipient);
    AUTO_QUERY struct query query = query_begin(
        store, "INSERT INTO mail (recipient, letter) SELECT ?, ? FROM pg_notify(?, '')");
    query_string(&query, recipient);
    query_bytes(&query, bytes);
    query_string(&query, channel);
    return query_run(&query, err);
}

int msg_queue_take(struct store *store, const char *recipient, int64_t session_id,
                   void (*visit)(const struct text *bytes, void *context), void *context,
                   struct error *err)
{
    for (int count = TAKE_AT_ONCE; count == TAKE_AT_ONCE;) {
        AUTO_QUERY struct query query = query_begin(
            store, "WITH taken AS (DELETE FROM mail WHERE recipient = ?1 AND id = ANY (ARRAY("
                   "SELECT id FROM mail WHERE recipient = ?1 ORDER BY id LIMIT ?2))"
                   " AND NOT EXISTS (SELECT FROM hosts WHERE name = ?1 AND line > ?3)"
                   " RETURNING id, letter) SELECT letter FROM taken ORDER BY id");
        query_string(&query, recipient);
        query_integer(&query, TAKE_AT_ONCE);
        query_integer(&query, session_id);
        int found;
        for (count = 0; (found = query_row(&query, err)) > 0; count++) {
            AUTO_TEXT struct text bytes = {0};
            column_bytes(&query, 0, &bytes);
            visit(&bytes, context);
        }
        if (found < 0)
            return -1;
    }
    return 0;
}
