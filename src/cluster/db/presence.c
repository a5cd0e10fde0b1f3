#include "cluster/db/presence.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "cluster/proto/membership.h"
#include "postgres/schema.h"
#include "store/database.h"

#define INSTANCE_NAMESPACE "instance"
/* Each proxy holds this advisory lock shared, for as long as its session lasts. */
#define NAME_LOCK "1735421045, hashtext(?1)"
#define CLAIM_LOCK "1735421046, hashtext(?1)"
/* The server notices a host that has lost power sooner than this. */
#define RIVAL_WAIT_MS 8000
#define RIVAL_POLL_MS 200

struct claim {
    bool is_connected;                      /* some session has the name */
    char *identity, *instance_id, *seen_at; /* each may be NULL */
};

static void claim_clear(struct claim *claim)
{
    free(claim->identity);
    free(claim->instance_id);
    free(claim->seen_at);
    *claim = (struct claim){0};
}

static int read_claim(struct store *store, const char *host, struct claim *claim, struct error *err)
{
    AUTO_QUERY struct query query =
        query_begin(store, "SELECT NOT pg_try_advisory_xact_lock(" NAME_LOCK
                           "), identity, (SELECT value FROM notes"
                           " WHERE topic = '" INSTANCE_NAMESPACE
                           "' AND key = ?1), seen_at::text FROM hosts WHERE name = ?1");
    query_string(&query, host);
    claim_clear(claim);
    int found = query_row(&query, err);
    if (found > 0)
        *claim =
            (struct claim){column_known(&query, 0), xstrdup(column_string(&query, 1)),
                           xstrdup(column_string(&query, 2)), xstrdup(column_string(&query, 3))};
    return MIN(found, 0);
}

/* Waits for the last instance's session to end, as it does after a reboot. Returns 1 if that
 * instance shows instead that it is running. */
static int await_rival(struct store *store, const char *host, struct claim *claim,
                       struct error *err)
{
    AUTO_FREE char *seen_at = xstrdup(claim->seen_at);
    for (int64_t end_ms = clock_steady_ms() + RIVAL_WAIT_MS; claim->is_connected;) {
        if (clock_steady_ms() > end_ms)
            return error_set(err, ERROR_BUSY, "an earlier gpulotd of %s is still connected", host);
        clock_sleep_ms(RIVAL_POLL_MS);
        if (read_claim(store, host, claim, err) < 0)
            return -1;
        if (claim->is_connected && !string_equal(claim->seen_at, seen_at) &&
            !string_equal(claim->seen_at, "-infinity"))
            return 1;
    }
    return 0;
}

static int check_claim(struct store *store, const char *host, const char *identity,
                       const struct strings *ids, bool *is_clone, struct error *err)
{
    AUTO(claim_clear) struct claim claim = {0};
    if (read_claim(store, host, &claim, err) < 0)
        return -1;
    /* The very same instance may have lost its store. */
    if (!claim.identity || (claim.instance_id && string_equal(claim.instance_id, ids->items[0])))
        return 0;
    if (!string_equal(claim.identity, identity))
        return error_set(
            err, ERROR_REFUSED,
            "the cluster has another host named %s. Set GPULOT_NODE to tell them apart; "
            "or if that one will not come back, run 'gpulot cluster gone %s' on a member",
            host, host);
    if (!claim.instance_id || !*ids->items[0])
        return 0;
    bool succeeds = strings_contain(ids, claim.instance_id) || strings_contain(ids, ANY_INSTANCE);
    int running = succeeds ? await_rival(store, host, &claim, err) : 0;
    *is_clone = running > 0;
    if (succeeds && running <= 0)
        return running;
    return error_set(
        err, ERROR_REFUSED, "this is a copy of the host %s, which %s. " CLONE_REMEDY, host,
        claim.is_connected ? "is running" : "has been in the cluster since the copy was made");
}

int64_t presence_claim(struct store *store, const char *host, const char *identity,
                       const char *instance_ids, bool *is_clone, struct error *err)
{
    AUTO_STRINGS struct strings ids = {0};
    strings_split(&ids, instance_ids, ',');
    /* Claims of one name are made in turn. This lock ends with the session, or below. */
    AUTO_QUERY struct query turn = query_begin(store, "SELECT pg_advisory_lock(" CLAIM_LOCK ")");
    AUTO_QUERY struct query claim =
        query_begin(store, "INSERT INTO hosts SELECT ?1, ?2, nextval('lines'), now() FROM "
                           "pg_advisory_lock_shared(" NAME_LOCK
                           ") ON CONFLICT (name) DO UPDATE SET identity = ?2, line = "
                           "excluded.line, seen_at = now() RETURNING line");
    AUTO_QUERY struct query done = query_begin(store, "SELECT pg_advisory_unlock(" CLAIM_LOCK ")");
    query_string(&turn, host);
    query_string(&claim, host);
    query_string(&claim, identity);
    query_string(&done, host);
    if (query_row(&turn, err) < 0 || check_claim(store, host, identity, &ids, is_clone, err) < 0 ||
        store_kv_put(store, INSTANCE_NAMESPACE, host, *ids.items[0] ? ids.items[0] : NULL, err) <
            0 ||
        query_row(&claim, err) < 0 || query_row(&done, err) < 0)
        return -1;
    return column_known(&claim, 0);
}

int presence_heartbeat(struct store *store, const char *host, int64_t session_id,
                       struct presence *presence, struct error *err)
{
    AUTO_QUERY struct query query = query_begin(
        store, "WITH beat AS (UPDATE hosts SET seen_at = now() WHERE name = ? AND line = ?"
               " RETURNING 1) SELECT EXISTS (SELECT FROM beat), epoch,"
               " CASE WHEN pg_try_advisory_xact_lock_shared(" LEADER_LOCK ") THEN ''"
               " ELSE coalesce(leader, '') END, xmin::text::bigint FROM cluster");
    query_string(&query, host);
    query_integer(&query, session_id);
    int found = query_row(&query, err);
    if (found <= 0)
        return found < 0 ? -1 : error_set(err, ERROR_INVALID, "the cluster's table is empty");
    presence->claimed = column_known(&query, 0);
    presence->epoch = column_known(&query, 1);
    presence->version = column_known(&query, 3);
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
    AUTO_QUERY struct query query = query_begin(store, "DELETE FROM hosts WHERE name = ?");
    query_string(&query, host);
    return query_run(&query, err) < 0 ? -1
                                      : store_kv_put(store, INSTANCE_NAMESPACE, host, NULL, err);
}
