/* Making a connection, and its operations other than queries. */
#include "postgres/connection.h"

#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include "base/alloc.h"

/* These detect a dead server within seconds. A URL may override them. */
static const char *const defaults[][2] = {
    {"connect_timeout", "5"},  {"keepalives_idle", "2"},     {"keepalives_interval", "1"},
    {"keepalives_count", "3"}, {"tcp_user_timeout", "5000"}, {"target_session_attrs", "read-write"},
};

/* Each statement is planned once and always uses an index, even if the statistics date from when
 * the table was empty. */
static const char session[] =
    "SET search_path = gpulot; SET client_encoding = 'UTF8'; SET client_min_messages = error;"
    "SET default_transaction_isolation = 'read committed'; SET jit = off;"
    "SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off;"
    "SET enable_bitmapscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off;"
    "SET tcp_keepalives_idle = 2; SET tcp_keepalives_interval = 1; SET tcp_keepalives_count = 3;"
    "SET tcp_user_timeout = 5000";

int connection_fail(struct connection *c, const PGresult *result, struct error *err)
{
    if (!c->failure.kind) {
        const char *primary = result ? PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY) : NULL;
        const char *words = primary ? primary : PQerrorMessage(c->conn);
        error_set(&c->failure, ERROR_SYSTEM, "PostgreSQL: %.*s", (int)strcspn(words, "\n"), words);
        /* We prepare each statement once, so this is not the session that prepared it. */
        const char *code = result ? PQresultErrorField(result, PG_DIAG_SQLSTATE) : NULL;
        if (code && (string_equal(code, "42P05") || string_equal(code, "26000")))
            error_wrap(&c->failure,
                       "a pooler such as PgBouncer must be in session mode, not transaction mode");
    }
    return error_set(err, c->failure.kind, "%s", c->failure.text);
}

static json_t *options_to_json(PQconninfoOption *options)
{
    json_t *json = json_object();
    for (const PQconninfoOption *option = options; option && option->keyword; option++) {
        if (option->val && *option->val)
            json_object_set_new(json, option->keyword, json_from_bytes(option->val));
    }
    PQconninfoFree(options);
    return json;
}

/* An unescaped / or @ ends a password early, and the rest lands in fields that errors quote. */
static bool has_spilt_password(const json_t *credential)
{
    const char *port = json_get_string(credential, "port", "");
    const char *at = strchr(json_get_string(credential, "host", ""), '@');
    return port[strspn(port, "0123456789,")] ||
           strchr(json_get_string(credential, "dbname", ""), '@') ||
           (at && at != json_get_string(credential, "host", ""));
}

json_t *postgres_parse(const char *url, struct error *err)
{
    PQconninfoOption *options = *url ? PQconninfoParse(url, NULL) : NULL;
    AUTO_JSON json_t *credential = options ? options_to_json(options) : NULL;
    if (credential && !has_spilt_password(credential))
        return TAKE(credential);
    error_set(err, ERROR_INVALID,
              "that is not a PostgreSQL URL, such as postgresql://USER:PASSWORD@HOST/DATABASE; a "
              "mark in the password must be written as %%XX");
    return NULL;
}

static void ignore_notice(void *context, const PGresult *result)
{
    (void)context, (void)result;
}

static PGconn *dial(const json_t *credential, const char *role)
{
    AUTO_STRINGS struct strings keywords = {0}, values = {0};
    for (size_t i = 0; i < ARRAY_LEN(defaults); i++) {
        strings_add(&keywords, defaults[i][0]);
        strings_add(&values, defaults[i][1]);
    }
    const char *key;
    json_t *item;
    json_object_foreach ((json_t *)credential, key, item) {
        AUTO_FREE char *value = json_to_bytes(item);
        strings_add(&keywords, key);
        strings_add(&values, value ? value : "");
    }
    strings_add(&keywords, "application_name");
    strings_add(&values, role);
    return PQconnectdbParams((const char *const *)keywords.items, (const char *const *)values.items,
                             false);
}

static int check(struct connection *c, struct error *err)
{
    if (PQstatus(c->conn) != CONNECTION_OK)
        return connection_fail(c, NULL, err);
    if (PQserverVersion(c->conn) < 140000)
        return error_set(err, ERROR_REFUSED,
                         "the server is PostgreSQL %d, and 14 is the oldest "
                         "that will do",
                         PQserverVersion(c->conn) / 10000);
    const char *encoding = PQparameterStatus(c->conn, "server_encoding");
    if (encoding && !string_equal(encoding, "UTF8") && !string_equal(encoding, "SQL_ASCII"))
        return error_set(err, ERROR_REFUSED, "the database's encoding is %s, and must be UTF8",
                         encoding);
    PQsetNoticeReceiver(c->conn, ignore_notice, NULL);
    return postgres_script(&c->store, session, err);
}

struct store *postgres_connect(const json_t *credential, const char *role, struct error *err)
{
    struct connection *c = xcalloc(1, sizeof *c);
    c->store = (struct store){&postgres_engine, .name = xstrdup("PostgreSQL")};
    c->conn = dial(credential, role);
    if (check(c, err) == 0)
        return &c->store;
    store_close(&c->store);
    return NULL;
}

json_t *postgres_credential(const struct store *store)
{
    static const char *const dropped[] = {"application_name", "passfile", "service"};
    PGconn *conn = ((const struct connection *)store)->conn;
    json_t *credential = options_to_json(PQconninfo(conn));
    for (size_t i = 0; i < ARRAY_LEN(dropped); i++)
        json_object_del(credential, dropped[i]);
    if (PQconnectionUsedPassword(conn))
        json_object_set_new(credential, "password", json_from_bytes(PQpass(conn)));
    return credential;
}

char *postgres_own_address(const struct store *store)
{
    struct sockaddr_storage address = {0};
    socklen_t size = sizeof address;
    char text[NI_MAXHOST];
    if (getsockname(postgres_fd(store), (struct sockaddr *)&address, &size) < 0 ||
        (address.ss_family != AF_INET && address.ss_family != AF_INET6) ||
        getnameinfo((struct sockaddr *)&address, size, text, sizeof text, NULL, 0, NI_NUMERICHOST))
        return NULL;
    return string_starts(text, "127.") || string_equal(text, "::1") ? NULL : xstrdup(text);
}

int postgres_fd(const struct store *store)
{
    return PQsocket(((const struct connection *)store)->conn);
}

bool postgres_has_notification(struct store *store)
{
    struct connection *c = (struct connection *)store;
    for (PGnotify *note; (note = PQnotifies(c->conn)); c->notified = true)
        PQfreemem(note);
    return c->notified;
}

int postgres_notified(struct store *store, struct error *err)
{
    struct connection *c = (struct connection *)store;
    if (c->failure.kind || !PQconsumeInput(c->conn))
        return connection_fail(c, NULL, err);
    bool notified = postgres_has_notification(store);
    c->notified = false;
    return notified;
}
