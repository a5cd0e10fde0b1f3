#include "store/database.h"

#include "base/alloc.h"

/* "gplt": tells our files from other SQLite databases. */
#define APPLICATION_ID 1735421044
#define STRINGIFY(number) #number
#define NUMBER_TEXT(macro) STRINGIFY(macro)

/* Each step takes the format from its place in this list to the next. Never edit a released one. */
static const char *const migrations[STORE_FORMAT_VERSION] = {
    "PRAGMA application_id = " NUMBER_TEXT(
        APPLICATION_ID) ";"
                        "CREATE TABLE environments (id INTEGER PRIMARY KEY, hash INTEGER NOT NULL, "
                        "body BLOB NOT NULL);"
                        "CREATE INDEX environments_by_hash ON environments (hash);"
                        "CREATE TABLE submissions (number INTEGER PRIMARY KEY, owner INTEGER NOT "
                        "NULL,"
                        " name TEXT NOT NULL, priority INTEGER NOT NULL, foreground INTEGER NOT "
                        "NULL,"
                        " request TEXT NOT NULL, terms TEXT NOT NULL, submitted_ms INTEGER NOT "
                        "NULL,"
                        " environment INTEGER, nonce INTEGER, script TEXT);"
                        "CREATE TABLE jobs (number INTEGER NOT NULL, member INTEGER NOT NULL, line "
                        "TEXT,"
                        " state TEXT NOT NULL, started_ms INTEGER, ended_ms INTEGER, exit_code "
                        "INTEGER, signal INTEGER,"
                        " reason TEXT, run TEXT, retried_as INTEGER, PRIMARY KEY (number, member)) "
                        "WITHOUT ROWID;"
                        "CREATE INDEX jobs_by_end ON jobs (ended_ms);"
                        "CREATE TABLE notes (topic TEXT NOT NULL, key TEXT NOT NULL, value TEXT "
                        "NOT NULL,"
                        " PRIMARY KEY (topic, key)) WITHOUT ROWID;",
};

/* An exclusive lock spares WAL its shared memory, which NFS lacks. Commits do not sync: the daemon
 * calls store_sync once for all that it is about to acknowledge. The log is kept short so that it
 * is overwritten in place, which syncs faster than a file that grows. */
static const char settings[] = "PRAGMA journal_mode = WAL;"
                               "PRAGMA synchronous = NORMAL;"
                               "PRAGMA wal_autocheckpoint = 256;"
                               "PRAGMA journal_size_limit = 4194304;"
                               "PRAGMA temp_store = MEMORY;";

static int fail(const struct store *store, int status, struct error *err)
{
    int errnum = sqlite3_system_errno(store->db);
    if ((status & 0xff) == SQLITE_FULL)
        return error_set(err, ERROR_SYSTEM, "%s: the disk is full", store->path);
    if (errnum && ((status & 0xff) == SQLITE_IOERR || (status & 0xff) == SQLITE_CANTOPEN))
        return error_errno(err, errnum, "%s: %s", store->path, sqlite3_errstr(status));
    return error_set(err, ERROR_SYSTEM, "%s: %s", store->path,
                     sqlite3_errcode(store->db) == status ? sqlite3_errmsg(store->db)
                                                          : sqlite3_errstr(status));
}

struct query query_begin(struct store *store, const char *sql)
{
    struct query query = {store, .statement = map_get(&store->statements, sql)};
    if (query.statement)
        return query;
    query.status =
        sqlite3_prepare_v3(store->db, sql, -1, SQLITE_PREPARE_PERSISTENT, &query.statement, NULL);
    if (query.statement)
        map_put(&store->statements, sql, query.statement);
    return query;
}

void query_end(struct query *query)
{
    if (!query->statement)
        return;
    sqlite3_reset(query->statement);
    sqlite3_clear_bindings(query->statement);
}

void query_integer(struct query *query, int64_t number)
{
    if (query->status == SQLITE_OK)
        query->status = sqlite3_bind_int64(query->statement, ++query->bound, number);
}

void query_known(struct query *query, int64_t number)
{
    if (number == UNKNOWN)
        query->bound++;
    else
        query_integer(query, number);
}

void query_string(struct query *query, const char *string)
{
    if (query->status == SQLITE_OK)
        query->status =
            sqlite3_bind_text(query->statement, ++query->bound, string, -1, SQLITE_STATIC);
}

void query_bytes(struct query *query, const struct text *bytes)
{
    if (query->status == SQLITE_OK)
        query->status = sqlite3_bind_blob64(query->statement, ++query->bound, text_get(bytes),
                                            bytes->length, SQLITE_STATIC);
}

int query_row(struct query *query, struct error *err)
{
    int status = query->status == SQLITE_OK ? sqlite3_step(query->statement) : query->status;
    if (status != SQLITE_ROW && status != SQLITE_DONE)
        return fail(query->store, status, err);
    return status == SQLITE_ROW;
}

int query_run(struct query *query, struct error *err)
{
    query->store->unsynced = true;
    return query_row(query, err) < 0 ? -1 : 0;
}

int64_t column_known(const struct query *query, int column)
{
    if (sqlite3_column_type(query->statement, column) == SQLITE_NULL)
        return UNKNOWN;
    return sqlite3_column_int64(query->statement, column);
}

const char *column_string(const struct query *query, int column)
{
    return (const char *)sqlite3_column_text(query->statement, column);
}

static int run_statement(struct store *store, const char *sql, struct error *err)
{
    AUTO_QUERY struct query query = query_begin(store, sql);
    return query_run(&query, err);
}

static int run_script(struct store *store, const char *sql, struct error *err)
{
    int status = sqlite3_exec(store->db, sql, NULL, NULL, NULL);
    return status == SQLITE_OK ? 0 : fail(store, status, err);
}

int transaction_begin(struct store *store, struct error *err)
{
    return run_statement(store, "BEGIN", err);
}

int transaction_end(struct store *store, int result, struct error *err)
{
    if (result == 0 && run_statement(store, "COMMIT", err) == 0)
        return 0;
    if (!sqlite3_get_autocommit(store->db))
        run_statement(store, "ROLLBACK", NULL);
    return -1;
}

static int read_format(struct store *store, int64_t *version, struct error *err)
{
    AUTO_QUERY struct query query = query_begin(
        store, "SELECT user_version, application_id, (SELECT count(*) FROM sqlite_master)"
               " FROM pragma_user_version, pragma_application_id");
    if (query_row(&query, err) < 0)
        return -1;
    *version = column_known(&query, 0);
    if (*version < 0 || (column_known(&query, 1) != APPLICATION_ID && column_known(&query, 2)))
        return error_set(err, ERROR_INVALID, "%s is not a gpulot store", store->path);
    if (*version > STORE_FORMAT_VERSION)
        return error_set(err, ERROR_REFUSED,
                         "%s has format %d, from a newer gpulot; this one reads up to %d",
                         store->path, (int)*version, STORE_FORMAT_VERSION);
    return 0;
}

static int prepare(struct store *store, struct error *err)
{
    int status =
        sqlite3_open_v2(store->path, &store->db,
                        SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX, NULL);
    if (status != SQLITE_OK)
        return fail(store, status, err);
    /* Until the format is known to be ours, closing must not write. */
    sqlite3_db_config(store->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    int64_t version = 0;
    if (run_script(store, "PRAGMA locking_mode = EXCLUSIVE", err) < 0 ||
        read_format(store, &version, err) < 0 || run_script(store, settings, err) < 0)
        return -1;
    sqlite3_db_config(store->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, NULL);
    for (int step = MAX((int)version, 0); step < STORE_FORMAT_VERSION; step++) {
        AUTO_FREE char *script =
            xasprintf("%s PRAGMA user_version = %d", migrations[step], step + 1);
        if (transaction_begin(store, err) < 0 ||
            transaction_end(store, run_script(store, script, err), err) < 0)
            return -1;
    }
    return 0;
}

struct store *store_open(const char *path, struct error *err)
{
    struct store *store = xcalloc(1, sizeof *store);
    store->path = xstrdup(path);
    store->unsynced = true; /* the last daemon may have died between a commit and its sync */
    if (prepare(store, err) == 0)
        return store;
    store_close(store);
    return NULL;
}

static void finalize(void *statement)
{
    sqlite3_finalize(statement);
}

void store_close(struct store *store)
{
    if (!store)
        return;
    map_clear(&store->statements, finalize);
    sqlite3_close(store->db);
    free(store->path);
    free(store);
}

int store_sync(struct store *store, struct error *err)
{
    if (!store->unsynced)
        return 0;
    /* A commit is in the log, and SQLite syncs the database itself before it reuses the log. */
    sqlite3_file *log = NULL;
    int status = sqlite3_file_control(store->db, "main", SQLITE_FCNTL_JOURNAL_POINTER, &log);
    if (status == SQLITE_OK && log && log->pMethods)
        status = log->pMethods->xSync(log, SQLITE_SYNC_NORMAL | SQLITE_SYNC_DATAONLY);
    if (status != SQLITE_OK)
        return fail(store, status, err);
    store->unsynced = false;
    return 0;
}
