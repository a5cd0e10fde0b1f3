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

int64_t presence_claim(struct store *store, const char *host, const char *identity,
                       struct error *err)
{
    AUTO_QUERY struct query query = query_begin(
        store, "INSERT INTO hosts VALUES (?, ?, nextval('lines'), now()) ON CONFLICT (name)"
               " DO UPDATE SET line = excluded.line, seen_at = now()"
               " WHERE hosts.identity = excluded.identity RETURNING line");
    query_string(&query, host);
    query_string(&query, identity);
    int found = query_row(&query, err);
    if (found)
        return found < 0 ? -1 : column_known(&query, 0);
    return error_set(err, ERROR_REFUSED,
                     "the cluster has another host named %s. Set GPULOT_NODE to tell them apart; "
                     "or if that one will not come back, run 'gpulot cluster gone %s' on a member",
                     host, host);
}

int presence_heartbeat(struct store *store, const char *host, int64_t session_id,
                       struct presence *presence, struct error *err)
{
    AUTO_QUERY struct query query = query_begin(
        store, "WITH beat AS (UPDATE hosts SET seen_at = now() WHERE name = ? AND line = ?"
               " RETURNING 1) SELECT EXISTS (SELECT FROM beat), epoch,"
               " CASE WHEN pg_try_advisory_xact_lock_shared(" LEADER_LOCK ") THEN ''"
               " ELSE coalesce(leader, '') END FROM cluster");
    query_string(&query, host);
    query_integer(&query, session_id);
    int found = query_row(&query, err);
    if (found <= 0)
        return found < 0 ? -1 : error_set(err, ERROR_INVALID, "the cluster's table is empty");
    presence->claimed = column_known(&query, 0);
    presence->epoch = column_known(&query, 1);
    STRING_COPY(presence->leader, column_string(&query, 2));
    return 0;
}

int presence_end(struct store *store, const char *host, int64_t session_id, struct error *err)
{
    AUTO_QUERY struct query query =
        query_begin(store, "UPDATE hosts SET seen_at = '-infinity' WHERE name = ? AND line = ?");
    query_string(&query, host);
    query_integer(&query, session_id);
    return query_run(&query, err);
}

int presence_list(struct store *store, struct strings *hosts, struct error *err)
{
    AUTO_QUERY struct query query =
        query_begin(store, "SELECT name FROM hosts WHERE seen_at > now() - ? * interval '1 s'");
    query_integer(&query, UNREACHABLE_AFTER_S);
    int found;
    while ((found = query_row(&query, err)) > 0)
        strings_add(hosts, column_string(&query, 0));
    return found;
}

int presence_remove(struct store *store, const char *host, struct error *err)
{
    return run_for(store, "DELETE FROM hosts WHERE name = ?", host, err);
}
