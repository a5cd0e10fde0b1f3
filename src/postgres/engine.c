/* Queries, as prepared statements in a pipeline. */
#include <ctype.h>
#include <endian.h>

#include "base/alloc.h"
#include "postgres/connection.h"

#define OID_BYTEA 17
#define OID_INT8 20
#define OID_TEXT 25
#define PAGE_ROWS 128
#define UNREAD_MOST 1000
#define MAX_COLUMNS 24

struct cursor {
    PGresult *result;
    int row;
    char *strings[MAX_COLUMNS]; /* this row's decoded strings, where decoding changed them */
};

static struct connection *connection_of(struct store *store)
{
    return (struct connection *)store;
}

/* Reads all pending results. Sets *last, unless it is NULL, to the last command's result. */
static int drain(struct connection *c, PGresult **last, struct error *err)
{
    if (c->failure.kind || (c->unread && !PQpipelineSync(c->conn)))
        return connection_fail(c, NULL, err);
    for (bool synced = !c->unread; !synced;) {
        PGresult *result = PQgetResult(c->conn);
        if (!result && PQstatus(c->conn) == CONNECTION_OK)
            continue; /* the end of one command's results */
        ExecStatusType status = PQresultStatus(result);
        synced = status == PGRES_PIPELINE_SYNC;
        if (!synced && status != PGRES_COMMAND_OK && status != PGRES_TUPLES_OK)
            connection_fail(c, result, err);
        else if (!synced && --c->unread == 0 && last)
            *last = TAKE(result);
        PQclear(result);
        if (c->failure.kind)
            return -1;
    }
    return 0;
}

static char *with_dollars(const char *sql)
{
    struct text text = {0};
    for (int count = 0; *sql; sql++) {
        text_add_bytes(&text, *sql == '?' ? "$" : sql, 1);
        if (*sql == '?' && !isdigit((unsigned char)sql[1]))
            text_addf(&text, "%d", ++count);
    }
    return text_take(&text);
}

static const char *prepared_name(struct connection *c, const struct query *query)
{
    static const Oid oids[] = {
        [SQL_INTEGER] = OID_INT8, [SQL_STRING] = OID_TEXT, [SQL_BYTES] = OID_BYTEA};
    char *name = map_get(&c->statements, query->sql);
    if (name)
        return name;
    name = xasprintf("s%zu", c->statements.count);
    map_put(&c->statements, query->sql, name);
    Oid types[QUERY_MAX_VALUES];
    for (int i = 0; i < query->count; i++)
        types[i] = oids[query->values[i].type];
    AUTO_FREE char *sql = with_dollars(query->sql);
    c->unread++;
    return PQsendPrepare(c->conn, name, sql, query->count, types) ? name : NULL;
}

/* Strings are encoded by json_from_bytes, since a `text` column takes only UTF-8. */
static int send_query(struct connection *c, const struct query *query, struct error *err)
{
    const char *name = c->failure.kind ? NULL : prepared_name(c, query);
    if (!name)
        return connection_fail(c, NULL, err);
    AUTO_JSON json_t *strings = json_array();
    const char *values[QUERY_MAX_VALUES];
    uint64_t integers[QUERY_MAX_VALUES];
    int lengths[QUERY_MAX_VALUES], binary[QUERY_MAX_VALUES];
    for (int i = 0; i < query->count; i++) {
        const struct sql_value *value = &query->values[i];
        values[i] = value->bytes;
        lengths[i] = (int)value->length;
        binary[i] = value->type != SQL_STRING;
        if (value->null) {
            values[i] = NULL;
        } else if (value->type == SQL_INTEGER) {
            integers[i] = htobe64((uint64_t)value->integer);
            values[i] = (const char *)&integers[i];
            lengths[i] = sizeof *integers;
        } else if (value->type == SQL_STRING) {
            json_t *string = json_from_bytes(value->bytes);
            values[i] = json_string_value(string);
            json_array_append_new(strings, string);
        }
    }
    c->unread++;
    if (!PQsendQueryPrepared(c->conn, name, query->count, values, lengths, binary, true))
        return connection_fail(c, NULL, err);
    return 0;
}

static void forget_strings(struct cursor *cursor)
{
    for (int i = 0; i < MAX_COLUMNS; i++)
        free(TAKE(cursor->strings[i]));
}

static int next_row(struct query *query, struct error *err)
{
    struct connection *c = connection_of(query->store);
    struct cursor *cursor = query->cursor;
    if (!cursor) {
        cursor = query->cursor = xcalloc(1, sizeof *cursor);
        cursor->row = -1;
        if (send_query(c, query, err) < 0 || drain(c, &cursor->result, err) < 0)
            return -1;
    }
    forget_strings(cursor);
    return ++cursor->row < PQntuples(cursor->result);
}

static int open_transaction(struct connection *c, struct error *err)
{
    struct query begin = query_begin(&c->store, "BEGIN");
    struct query fence =
        query_begin(&c->store, "SELECT fence(?1) WHERE NOT EXISTS (SELECT FROM cluster WHERE epoch "
                               "= ?1 AND xmin::text::bigint = ?2)");
    query_integer(&fence, c->epoch);
    query_integer(&fence, c->version);
    c->in_transaction = true;
    return send_query(c, &begin, err) < 0 ? -1 : send_query(c, &fence, err);
}

static int run(struct query *query, struct error *err)
{
    struct connection *c = connection_of(query->store);
    if ((c->epoch && !c->in_transaction && open_transaction(c, err) < 0) ||
        send_query(c, query, err) < 0)
        return -1;
    return c->unread < UNREAD_MOST ? 0 : drain(c, NULL, err);
}

static void end(struct query *query)
{
    struct cursor *cursor = query->cursor;
    forget_strings(cursor);
    PQclear(cursor->result);
    free(cursor);
}

/* Reads an integer of any width, or a boolean. NULL is UNKNOWN. */
static int64_t known_of(const struct query *query, int column)
{
    const struct cursor *cursor = query->cursor;
    if (PQgetisnull(cursor->result, cursor->row, column))
        return UNKNOWN;
    const unsigned char *bytes = (unsigned char *)PQgetvalue(cursor->result, cursor->row, column);
    uint64_t number = *bytes & 0x80 ? UINT64_MAX : 0;
    for (int i = 0; i < PQgetlength(cursor->result, cursor->row, column); i++)
        number = number << 8 | bytes[i];
    return (int64_t)number;
}

static const char *string_of(const struct query *query, int column)
{
    struct cursor *cursor = query->cursor;
    if (PQgetisnull(cursor->result, cursor->row, column))
        return NULL;
    const char *stored = PQgetvalue(cursor->result, cursor->row, column);
    /* Every character that encodes a stray byte begins with 0xf4. */
    if (!strchr(stored, '\xf4'))
        return stored;
    if (!cursor->strings[column]) {
        AUTO_JSON json_t *string = json_string_nocheck(stored);
        cursor->strings[column] = json_to_bytes(string);
    }
    return cursor->strings[column];
}

static void bytes_of(const struct query *query, int column, struct text *bytes)
{
    const struct cursor *cursor = query->cursor;
    text_add_bytes(bytes, PQgetvalue(cursor->result, cursor->row, column),
                   (size_t)PQgetlength(cursor->result, cursor->row, column));
}

/* Sends nothing: a pipeline is already one transaction up to its next sync. */
static int begin(struct store *store, struct error *err)
{
    struct connection *c = connection_of(store);
    return c->failure.kind ? connection_fail(c, NULL, err) : 0;
}

static int finish(struct store *store, int result, struct error *err)
{
    return result < 0 ? connection_fail(connection_of(store), NULL, err) : 0;
}

static int commit(struct store *store, struct error *err)
{
    struct connection *c = connection_of(store);
    struct query query = query_begin(store, "COMMIT");
    if (c->in_transaction && send_query(c, &query, err) < 0)
        return -1;
    c->in_transaction = false;
    return drain(c, NULL, err);
}

static void close_connection(struct store *store)
{
    PQfinish(connection_of(store)->conn);
    map_clear(&connection_of(store)->statements, free);
    free(store->name);
    free(store);
}

const struct engine postgres_engine = {
    DIALECT_POSTGRES, PAGE_ROWS, next_row, run,    end,    known_of,
    string_of,        bytes_of,  begin,    finish, commit, close_connection,
};

int postgres_script(struct store *store, const char *sql, struct error *err)
{
    struct connection *c = connection_of(store);
    if (drain(c, NULL, err) < 0)
        return -1;
    PQexitPipelineMode(c->conn);
    PGresult *result = PQexec(c->conn, sql);
    ExecStatusType status = PQresultStatus(result);
    if ((status != PGRES_COMMAND_OK && status != PGRES_TUPLES_OK) || !PQenterPipelineMode(c->conn))
        connection_fail(c, result, err);
    PQclear(result);
    return c->failure.kind ? -1 : 0;
}

void postgres_fence(struct store *store, int64_t epoch, int64_t version)
{
    connection_of(store)->epoch = epoch;
    connection_of(store)->version = version;
}

int postgres_check_fence(struct store *store, struct error *err)
{
    struct connection *c = connection_of(store);
    struct query nothing = query_begin(store, "SELECT");
    if (c->in_transaction ? send_query(c, &nothing, err) < 0 : open_transaction(c, err) < 0)
        return -1;
    return drain(c, NULL, err);
}
