/* The engine of one host's store: a SQLite file. */
#include <sqlite3.h>

#include "base/alloc.h"
#include "base/map.h"
#include "store/database.h"
#include "store/sqlite.h"

/* "gplt": tells our files from other SQLite databases. */
#define APPLICATION_ID 1735421044

/* Each step takes the format from its place in this list to the next. Never edit a released one. */
static const char *const migrations[STORE_FORMAT_VERSION] = {
    "CREATE TABLE environments (id INTEGER PRIMARY KEY, hash INTEGER NOT NULL, body BLOB NOT NULL);"
    "CREATE INDEX environments_by_hash ON environments (hash);"
    "CREATE TABLE submissions (number INTEGER PRIMARY KEY, owner INTEGER NOT NULL,"
    " name TEXT NOT NULL, priority INTEGER NOT NULL, foreground INTEGER NOT NULL,"
    " request TEXT NOT NULL, terms TEXT NOT NULL, submitted_ms INTEGER NOT NULL,"
    " environment INTEGER, nonce INTEGER, script TEXT);"
    "CREATE TABLE jobs (number INTEGER NOT NULL, member INTEGER NOT NULL, line TEXT,"
    " state TEXT NOT NULL, started_ms INTEGER, ended_ms INTEGER, exit_code INTEGER, signal INTEGER,"
    " reason TEXT, run TEXT, retried_as INTEGER, PRIMARY KEY (number, member)) WITHOUT ROWID;"
    "CREATE INDEX jobs_by_end ON jobs (ended_ms);"
    "CREATE TABLE notes (topic TEXT NOT NULL, key TEXT NOT NULL, value TEXT NOT NULL,"
    " PRIMARY KEY (topic, key)) WITHOUT ROWID;",

    "ALTER TABLE jobs ADD held_by INTEGER;"
    "ALTER TABLE jobs ADD revision INTEGER;"
    "CREATE TABLE revisions (number INTEGER NOT NULL, revision INTEGER NOT NULL,"
    " name TEXT NOT NULL, priority INTEGER NOT NULL, request TEXT NOT NULL, terms TEXT NOT NULL,"
    " PRIMARY KEY (number, revision));"
    "CREATE TABLE attempts (number INTEGER NOT NULL, member INTEGER NOT NULL,"
    " attempt INTEGER NOT NULL, state TEXT NOT NULL, started_ms INTEGER, ended_ms INTEGER,"
    " exit_code INTEGER, signal INTEGER, reason TEXT, run TEXT,"
    " PRIMARY KEY (number, member, attempt)) WITHOUT ROWID;",

    "ALTER TABLE jobs ADD progress TEXT;"
    "UPDATE jobs SET progress = '{\"attempts\":' || (SELECT count(*) FROM attempts"
    " WHERE number = jobs.number AND member = jobs.member) || '}'"
    " WHERE (number, member) IN (SELECT number, member FROM attempts);"
    "CREATE TABLE events (seq INTEGER PRIMARY KEY, time_ms INTEGER NOT NULL, body TEXT NOT NULL);",
};

/* An exclusive lock spares WAL its shared memory, which NFS lacks. Commits do not sync: the daemon
 * calls store_sync once for all that it is about to acknowledge. The log is kept short so that it
 * is overwritten in place, which syncs faster than a file that grows. A commit logs whole
 * pages, so those are the smallest that hold a job's row. */
static const char settings[] = "PRAGMA page_size = 2048;"
                               "PRAGMA journal_mode = WAL;"
                               "PRAGMA synchronous = NORMAL;"
                               "PRAGMA wal_autocheckpoint = 256;"
                               "PRAGMA journal_size_limit = 4194304;"
                               "PRAGMA temp_store = MEMORY;";

int sqlite_fail(const struct file *file, int status, struct error *err)
{
    const char *path = file->store.name;
    int errnum = sqlite3_system_errno(file->db);
    if ((status & 0xff) == SQLITE_FULL)
        return error_set(err, ERROR_SYSTEM, "%s: the disk is full", path);
    if ((status & 0xff) == SQLITE_CORRUPT || status == SQLITE_NOTADB)
        return error_set(err, ERROR_SYSTEM, "the store %s is damaged (%s); " STORE_REMEDY, path,
                         sqlite3_errstr(status));
    if (errnum && ((status & 0xff) == SQLITE_IOERR || (status & 0xff) == SQLITE_CANTOPEN))
        return error_errno(err, errnum, "%s: %s", path, sqlite3_errstr(status));
    return error_set(err, ERROR_SYSTEM, "%s: %s", path,
                     sqlite3_errcode(file->db) == status ? sqlite3_errmsg(file->db)
                                                         : sqlite3_errstr(status));
}

static int bind_value(sqlite3_stmt *statement, int place, const struct sql_value *value)
{
    if (value->null)
        return SQLITE_OK;
    if (value->type == SQL_INTEGER)
        return sqlite3_bind_int64(statement, place, value->integer);
    if (value->type == SQL_STRING)
        return sqlite3_bind_text(statement, place, value->bytes, -1, SQLITE_STATIC);
    return sqlite3_bind_blob64(statement, place, value->bytes, value->length, SQLITE_STATIC);
}

static int start(struct query *query)
{
    struct file *file = file_of(query->store);
    sqlite3_stmt *statement = map_get(&file->statements, query->sql);
    int status = SQLITE_OK;
    if (!statement) {
        status = sqlite3_prepare_v3(file->db, query->sql, -1, SQLITE_PREPARE_PERSISTENT, &statement,
                                    NULL);
        if (statement)
            map_put(&file->statements, query->sql, statement);
    }
    query->cursor = statement;
    for (int i = 0; i < query->count && status == SQLITE_OK; i++)
        status = bind_value(statement, i + 1, &query->values[i]);
    return status;
}

static int next_row(struct query *query, struct error *err)
{
    int status = query->cursor ? SQLITE_OK : start(query);
    if (status == SQLITE_OK)
        status = sqlite3_step(query->cursor);
    if (status != SQLITE_ROW && status != SQLITE_DONE)
        return sqlite_fail(file_of(query->store), status, err);
    return status == SQLITE_ROW;
}

static int run(struct query *query, struct error *err)
{
    file_of(query->store)->unsynced = true;
    return next_row(query, err) < 0 ? -1 : 0;
}

static void end(struct query *query)
{
    sqlite3_reset(query->cursor);
    sqlite3_clear_bindings(query->cursor);
}

static int64_t known_of(const struct query *query, int column)
{
    if (sqlite3_column_type(query->cursor, column) == SQLITE_NULL)
        return UNKNOWN;
    return sqlite3_column_int64(query->cursor, column);
}

static const char *string_of(const struct query *query, int column)
{
    return (const char *)sqlite3_column_text(query->cursor, column);
}

static void bytes_of(const struct query *query, int column, struct text *bytes)
{
    const void *body = sqlite3_column_blob(query->cursor, column);
    text_add_bytes(bytes, body, (size_t)sqlite3_column_bytes(query->cursor, column));
}

static int run_statement(struct store *store, const char *sql, struct error *err)
{
    AUTO_QUERY struct query query = query_begin(store, sql);
    return run(&query, err);
}

static int run_script(const struct file *file, const char *sql, struct error *err)
{
    int status = sqlite3_exec(file->db, sql, NULL, NULL, NULL);
    return status == SQLITE_OK ? 0 : sqlite_fail(file, status, err);
}

static int begin(struct store *store, struct error *err)
{
    return run_statement(store, "BEGIN", err);
}

static int finish(struct store *store, int result, struct error *err)
{
    if (result == 0 && run_statement(store, "COMMIT", err) == 0)
        return 0;
    if (!sqlite3_get_autocommit(file_of(store)->db))
        run_statement(store, "ROLLBACK", NULL);
    return -1;
}

static int sync_log(struct store *store, struct error *err)
{
    struct file *file = file_of(store);
    if (!file->unsynced)
        return 0;
    /* A commit is in the log, and SQLite syncs the database itself before it reuses the log. */
    sqlite3_file *log = NULL;
    int status = sqlite3_file_control(file->db, "main", SQLITE_FCNTL_JOURNAL_POINTER, &log);
    if (status == SQLITE_OK && log && log->pMethods)
        status = log->pMethods->xSync(log, SQLITE_SYNC_NORMAL | SQLITE_SYNC_DATAONLY);
    if (status != SQLITE_OK)
        return sqlite_fail(file, status, err);
    file->unsynced = false;
    return 0;
}

static void finalize(void *statement)
{
    sqlite3_finalize(statement);
}

void sqlite_disconnect(struct file *file)
{
    map_clear(&file->statements, finalize);
    sqlite3_close(TAKE(file->db));
}

static void close_file(struct store *store)
{
    sqlite_disconnect(file_of(store));
    free(store->name);
    free(store);
}

static const struct engine engine = {
    DIALECT_SQLITE, INT64_MAX, next_row, run,    end,      known_of,
    string_of,      bytes_of,  begin,    finish, sync_log, close_file,
};

static int read_format(struct store *store, int64_t *version, struct error *err)
{
    AUTO_QUERY struct query query = query_begin(
        store, "SELECT user_version, application_id, (SELECT count(*) FROM sqlite_master)"
               " FROM pragma_user_version, pragma_application_id");
    if (query_row(&query, err) < 0)
        return -1;
    *version = column_known(&query, 0);
    if (*version < 0 || (column_known(&query, 1) != APPLICATION_ID && column_known(&query, 2)))
        return error_set(err, ERROR_INVALID, "%s is not a gpulot store; " STORE_REMEDY,
                         store->name);
    if (*version > STORE_FORMAT_VERSION)
        return error_set(err, ERROR_REFUSED,
                         "%s has format %d, from a newer gpulot; this one reads up to %d",
                         store->name, (int)*version, STORE_FORMAT_VERSION);
    return 0;
}

/* Opens the file, and changes nothing in it. */
static int look(struct file *file, int flags, int64_t *version, struct error *err)
{
    int status = sqlite3_open_v2(file->store.name, &file->db,
                                 SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX | flags, NULL);
    if (status != SQLITE_OK)
        return sqlite_fail(file, status, err);

    /* Until the format is known to be ours, closing must not write. */
    sqlite3_db_config(file->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    return run_script(file, "PRAGMA locking_mode = EXCLUSIVE", err) < 0
               ? -1
               : read_format(&file->store, version, err);
}

int sqlite_connect(struct file *file, struct error *err)
{
    struct store *store = &file->store;
    int64_t version = 0;
    if (look(file, SQLITE_OPEN_CREATE, &version, err) < 0 || run_script(file, settings, err) < 0)
        return -1;
    sqlite3_db_config(file->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, NULL);
    for (int step = MAX((int)version, 0); step < STORE_FORMAT_VERSION; step++) {
        AUTO_FREE char *script =
            xasprintf("%s PRAGMA application_id = %d; PRAGMA user_version = %d", migrations[step],
                      APPLICATION_ID, step + 1);
        if (begin(store, err) < 0 || finish(store, run_script(file, script, err), err) < 0)
            return -1;
    }
    sqlite_note_files(file);
    return store_load(store, err);
}

static struct file *file_new(const char *path)
{
    struct file *file = xcalloc(1, sizeof *file);
    /* The last daemon may have died between a commit and its sync. */
    *file = (struct file){{&engine, .name = xstrdup(path)}, .unsynced = true};
    return file;
}

struct store *store_open(const char *path, struct error *err)
{
    struct file *file = file_new(path);
    if (sqlite_connect(file, err) == 0)
        return &file->store;
    close_file(&file->store);
    return NULL;
}

struct store *store_open_to_read(const char *path, struct error *err)
{
    struct file *file = file_new(path);
    int64_t version = 0;
    int result = look(file, 0, &version, err);
    if (result == 0 && !version)
        result = error_set(err, ERROR_NOT_FOUND, "%s is empty", path);
    if (result == 0 && store_load(&file->store, err) == 0)
        return &file->store;
    close_file(&file->store);
    return NULL;
}
