#include "cluster/mail.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "daemon/member/credential.h"
#include "postgres/schema.h"
#include "store/database.h"

#define TAKE_AT_ONCE 64

struct store *mail_connect(const struct instance *instance, const char *role, struct error *err)
{
    AUTO_JSON json_t *credential = credential_read(instance, err);
    AUTO_FREE char *name = xasprintf("gpulot %s %s", role, instance->host.name);
    struct store *store =
        credential ? postgres_connect(json_object_get(credential, "postgres"), name, err) : NULL;
    AUTO_FREE char *id = store ? schema_cluster_id(store, err) : NULL;
    if (id && string_equal(id, json_get_string(credential, "cluster", "")))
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

int mail_discard(struct store *store, const char *recipient, struct error *err)
{
    return run_for(store, "DELETE FROM mail WHERE recipient = ?", recipient, err);
}

int mail_listen(struct store *store, const char *recipient, struct error *err)
{
    AUTO_FREE char *channel = channel_of(recipient);
    AUTO_FREE char *sql = xasprintf("LISTEN %s", channel);
    if (postgres_script(store, sql, err) < 0 || mail_discard(store, recipient, err) < 0)
        return -1;
    return store_sync(store, err);
}

int mail_send(struct store *store, const char *recipient, const struct text *sealed,
              struct error *err)
{
    AUTO_FREE char *channel = channel_of(recipient);
    AUTO_QUERY struct query query = query_begin(
        store, "INSERT INTO mail (recipient, letter) SELECT ?, ? FROM pg_notify(?, '')");
    query_string(&query, recipient);
    query_bytes(&query, sealed);
    query_string(&query, channel);
    return query_run(&query, err);
}

int mail_take(struct store *store, const char *recipient, int64_t line,
              void (*visit)(const struct text *sealed, void *context), void *context,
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
        query_integer(&query, line);
        int found;
        for (count = 0; (found = query_row(&query, err)) > 0; count++) {
            AUTO_TEXT struct text sealed = {0};
            column_bytes(&query, 0, &sealed);
            visit(&sealed, context);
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

int presence_beat(struct store *store, const char *host, int64_t line, struct presence *presence,
                  struct error *err)
{
    AUTO_QUERY struct query query = query_begin(
        store, "WITH beat AS (UPDATE hosts SET seen_at = now() WHERE name = ? AND line = ?"
               " RETURNING 1) SELECT EXISTS (SELECT FROM beat), epoch,"
               " CASE WHEN pg_try_advisory_xact_lock_shared(" LEADER_LOCK ") THEN ''"
               " ELSE coalesce(leader, '') END FROM cluster");
    query_string(&query, host);
    query_integer(&query, line);
    int found = query_row(&query, err);
    if (found <= 0)
        return found < 0 ? -1 : error_set(err, ERROR_INVALID, "the cluster's table is empty");
    presence->claimed = column_known(&query, 0);
    presence->epoch = column_known(&query, 1);
    STRING_COPY(presence->leader, column_string(&query, 2));
    return 0;
}

int presence_end(struct store *store, const char *host, int64_t line, struct error *err)
{
    AUTO_QUERY struct query query =
        query_begin(store, "UPDATE hosts SET seen_at = '-infinity' WHERE name = ? AND line = ?");
    query_string(&query, host);
    query_integer(&query, line);
    return query_run(&query, err);
}

int presence_list(struct store *store, struct strings *hosts, struct error *err)
{
    AUTO_QUERY struct query query =
        query_begin(store, "SELECT name FROM hosts WHERE seen_at > now() - ? * interval '1 s'");
    query_integer(&query, SILENT_AFTER_S);
    int found;
    while ((found = query_row(&query, err)) > 0)
        strings_add(hosts, column_string(&query, 0));
    return found;
}

int presence_remove(struct store *store, const char *host, struct error *err)
{
    return run_for(store, "DELETE FROM hosts WHERE name = ?", host, err);
}
