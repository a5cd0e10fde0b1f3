#include "postgres/schema.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "store/database.h"

#define MAKER_LOCK "1735421044, 2"
#define LEAD_TRIES 3
#define LEAD_RETRY_MS 10

/* `cluster.migrations` counts those that have been made. Never edit a released one. */
static const char *const migrations[] = {
    "CREATE SCHEMA IF NOT EXISTS gpulot;"
    "CREATE TABLE cluster (format integer NOT NULL, id text NOT NULL, epoch bigint NOT NULL,"
    " leader text);"
    "INSERT INTO cluster VALUES (0, left(md5(gen_random_uuid()::text), 12), 0);"
    "CREATE FUNCTION fence(held bigint) RETURNS void LANGUAGE plpgsql AS $$ BEGIN"
    " RAISE 'another host schedules since epoch %', held; END $$;"
    "CREATE TABLE hosts (name text PRIMARY KEY, identity text NOT NULL, line bigint NOT NULL,"
    " seen_at timestamptz NOT NULL) WITH (fillfactor = 20);"
    "CREATE UNLOGGED TABLE mail (recipient text, id bigserial, letter bytea NOT NULL,"
    " PRIMARY KEY (recipient, id));"
    "ALTER TABLE mail ALTER letter SET STORAGE EXTERNAL;"
    "CREATE SEQUENCE lines;"

    "CREATE TABLE environments (id bigint PRIMARY KEY, hash bigint NOT NULL, body bytea NOT NULL);"
    "CREATE INDEX environments_by_hash ON environments (hash);"
    "CREATE TABLE submissions (number bigint PRIMARY KEY, owner bigint NOT NULL,"
    " name text NOT NULL, priority bigint NOT NULL, foreground bigint NOT NULL,"
    " request text NOT NULL, terms text NOT NULL, submitted_ms bigint NOT NULL,"
    " environment bigint, nonce bigint, script text);"
    "CREATE TABLE jobs (number bigint, member bigint, line text, state text NOT NULL,"
    " started_ms bigint, ended_ms bigint, exit_code bigint, signal bigint, reason text, run text,"
    " retried_as bigint, PRIMARY KEY (number, member));"
    "CREATE INDEX jobs_by_end ON jobs (ended_ms) WHERE ended_ms IS NOT NULL;"
    "CREATE INDEX jobs_live ON jobs (number, member) WHERE ended_ms IS NULL;"
    "CREATE TABLE notes (topic text, key text, value text NOT NULL, PRIMARY KEY (topic, key));"
    "INSERT INTO notes VALUES ('store', 'last_number', '1000000');",

    "ALTER TABLE cluster ADD migrations integer;"
    "ALTER TABLE jobs ADD held_by bigint, ADD revision bigint;"
    "CREATE TABLE revisions (number bigint, revision bigint, name text NOT NULL,"
    " priority bigint NOT NULL, request text NOT NULL, terms text NOT NULL,"
    " PRIMARY KEY (number, revision));"
    "CREATE TABLE attempts (number bigint, member bigint, attempt bigint, state text NOT NULL,"
    " started_ms bigint, ended_ms bigint, exit_code bigint, signal bigint, reason text, run text,"
    " PRIMARY KEY (number, member, attempt));",

    "ALTER TABLE jobs ADD progress text;"
    "UPDATE jobs SET progress = '{\"attempts\":' || (SELECT count(*) FROM attempts"
    " WHERE number = jobs.number AND member = jobs.member) || '}'"
    " WHERE (number, member) IN (SELECT number, member FROM attempts);"
    "CREATE TABLE events (seq bigint PRIMARY KEY, time_ms bigint NOT NULL, body text NOT NULL);",
};
_Static_assert(CLUSTER_FIRST_NUMBER == 1000001, "the first migration has this number");

/* From PostgreSQL 15 an unlogged table's sequence is unlogged too, and a replica that is promoted
 * may find it unreadable. */
static const char make_sequence_logged[] =
    "DO $$ BEGIN IF (SELECT relpersistence FROM pg_class WHERE oid = to_regclass('mail_id_seq')) = "
    "'u' THEN"
    " LOCK mail; DROP SEQUENCE mail_id_seq CASCADE; CREATE SEQUENCE mail_id_seq OWNED BY mail.id;"
    " PERFORM setval('mail_id_seq', max(id)) FROM mail;"
    " ALTER TABLE mail ALTER id SET DEFAULT nextval('mail_id_seq'); END IF; END $$;";

/* How many migrations have been made, which is 0 if there is no cluster here. */
static int64_t count_migrations(struct store *store, struct error *err)
{
    AUTO_QUERY struct query find =
        query_begin(store, "SELECT count(*) FROM pg_catalog.pg_tables"
                           " WHERE schemaname = 'gpulot' AND tablename = 'cluster'");
    if (query_row(&find, err) < 0)
        return -1;
    if (!column_known(&find, 0))
        return 0;
    AUTO_QUERY struct query query = query_begin(
        store, "SELECT max(format), max(coalesce((to_jsonb(cluster) ->> 'migrations')::integer, 1))"
               " FROM gpulot.cluster");
    if (query_row(&query, err) < 0)
        return -1;
    int64_t format = column_known(&query, 0);
    if (format < 1)
        return error_set(err, ERROR_INVALID, "the database's gpulot.cluster table is damaged");
    if (format > CLUSTER_FORMAT_VERSION)
        return error_set(err, ERROR_REFUSED,
                         "the database has format %d, from a newer gpulot; this one reads up to %d",
                         (int)format, CLUSTER_FORMAT_VERSION);
    return column_known(&query, 1);
}

/* Returns how many had been made before. Creates a missing cluster only if `creates` is set. */
static int64_t migrate(struct store *store, bool creates, struct error *err)
{
    if (postgres_script(store, "BEGIN; SELECT pg_advisory_xact_lock(" MAKER_LOCK ")", err) < 0)
        return -1;
    int64_t made = count_migrations(store, err), known = ARRAY_LEN(migrations);
    if (made < 0)
        return -1;
    AUTO_TEXT struct text script = {0};
    for (int64_t next = made; (made || creates) && next < known; next++)
        text_add(&script, migrations[next]);
    if (script.length)
        text_addf(&script, "UPDATE cluster SET format = %d, migrations = %d;",
                  CLUSTER_FORMAT_VERSION, (int)known);
    text_addf(&script, "%sCOMMIT", make_sequence_logged);
    return postgres_script(store, script.data, err) < 0 ? -1 : made;
}

int schema_make(struct store *store, struct error *err)
{
    int64_t made = migrate(store, true, err);
    return made < 0 ? -1 : made == 0;
}

char *schema_cluster_id(struct store *store, struct error *err)
{
    int64_t made = count_migrations(store, err);
    if (made == 0)
        error_set(err, ERROR_NOT_FOUND,
                  "the database holds no cluster; 'gpulot cluster init URL' makes one");
    if (made <= 0)
        return NULL;
    AUTO_QUERY struct query query = query_begin(store, "SELECT id FROM cluster");
    return query_row(&query, err) > 0 ? xstrdup(column_string(&query, 0)) : NULL;
}

/* Retries, since a node that checks for a controller holds the lock for a moment. */
int postgres_try_lock(struct store *store, struct error *err)
{
    for (int tries = 1;; tries++) {
        AUTO_QUERY struct query query =
            query_begin(store, "SELECT pg_try_advisory_lock(" LEADER_LOCK ")");
        int got = query_row(&query, err) < 0 ? -1 : (int)column_known(&query, 0);
        if (got || tries == LEAD_TRIES)
            return got;
        clock_sleep_ms(LEAD_RETRY_MS);
    }
}

/* What changes when the database is restored, promoted or restarted. */
#define READ_MARKS                                                                \
    "epoch, xmin::text::bigint, left(pg_walfile_name(pg_current_wal_lsn()), 8), " \
    "'jobs'::regclass::oid::text,"                                                \
    " current_setting('synchronous_standby_names') <> '' AND "                    \
    "current_setting('synchronous_commit') NOT IN ('off', 'local'),"              \
    " extract(epoch FROM pg_postmaster_start_time())::text"

static json_t *marks_of(const struct query *query)
{
    return json_pack("{sI sI ss ss sb ss}", "epoch", (json_int_t)column_known(query, 0), "version",
                     (json_int_t)column_known(query, 1), "timeline", column_string(query, 2),
                     "tables", column_string(query, 3), "synchronous", (int)column_known(query, 4),
                     "start", column_string(query, 5));
}

static bool agree(const json_t *a, const json_t *b, const char *key)
{
    return json_equal(json_object_get(a, key), json_object_get(b, key));
}

/* `then` is what the last controller stored as it took over. */
static enum continuity compare_marks(const json_t *then, const json_t *now)
{
    if (!json_get_integer(now, "epoch", 0))
        return DATABASE_SAME; /* it has never had a controller */
    if (!agree(then, now, "epoch"))
        return DATABASE_RESTARTED; /* a controller of release 0.1.0 stores no marks */
    if (!agree(then, now, "version") || !agree(then, now, "tables"))
        return DATABASE_REPLACED;
    if (!agree(then, now, "timeline"))
        return json_get_bool(then, "synchronous") ? DATABASE_RESTARTED : DATABASE_REPLACED;
    return agree(then, now, "start") ? DATABASE_SAME : DATABASE_RESTARTED;
}

int64_t postgres_lead(struct store *store, const char *host, enum continuity *continuity,
                      struct error *err)
{
    AUTO_TEXT struct text stored = {0};
    AUTO_QUERY struct query before = query_begin(store, "SELECT " READ_MARKS " FROM cluster");
    AUTO_QUERY struct query after = query_begin(
        store, "UPDATE cluster SET epoch = epoch + 1, leader = ? RETURNING " READ_MARKS);
    query_string(&after, host);
    if (query_row(&before, err) < 0 || store_kv_get(store, "store", "server", &stored, err) < 0 ||
        migrate(store, false, err) < 0 || postgres_script(store, "BEGIN", err) < 0 ||
        query_row(&after, err) < 0)
        return -1;
    AUTO_JSON json_t *then = json_loads(text_get(&stored), 0, NULL);
    AUTO_JSON json_t *found = marks_of(&before), *now = marks_of(&after);
    *continuity =
        MAX(compare_marks(then, found), (enum continuity)json_get_integer(then, "unchecked", 0));

    /* A controller that dies before it has checked the hosts leaves that to the next. */
    json_object_set_new(now, "unchecked", json_integer(*continuity));
    AUTO_FREE char *text = json_compact(now);
    if (store_kv_put(store, "store", "server", text, err) < 0 ||
        postgres_script(store, "COMMIT", err) < 0 || store_load(store, err) < 0)
        return -1;
    postgres_fence(store, column_known(&after, 0), column_known(&after, 1));
    return column_known(&after, 0);
}

int postgres_note_checked(struct store *store, struct error *err)
{
    AUTO_QUERY struct query query =
        query_begin(store, "UPDATE notes SET value = (value::jsonb - 'unchecked')::text WHERE "
                           "topic = 'store' AND key = 'server'");
    return query_run(&query, err);
}
