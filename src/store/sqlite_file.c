#include "store/sqlite_file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "store/sqlite.h"

/* All zero if there is no such file. */
static struct stat look_at(const struct file *file, const char *suffix)
{
    AUTO_FREE char *path = xasprintf("%s%s", file->store.name, suffix);
    struct stat status;
    return stat(path, &status) == 0 ? status : (struct stat){0};
}

void sqlite_note_files(struct file *file)
{
    file->database = look_at(file, "");
    file->log = look_at(file, "-wal");
}

bool store_is_unsynced(struct store *store)
{
    return file_of(store)->unsynced;
}

/* The database never shrinks by itself. */
static bool was_cut_short(const struct file *file, const struct stat *now)
{
    return now->st_ino == file->database.st_ino && now->st_size < file->database.st_size;
}

bool store_files_changed(struct store *store)
{
    struct file *file = file_of(store);
    struct stat database = look_at(file, "");
    if (database.st_ino != file->database.st_ino || was_cut_short(file, &database) ||
        look_at(file, "-wal").st_ino != file->log.st_ino)
        return true;
    file->database = database;
    return false;
}

static int copy_to(const struct file *file, const char *path, struct error *err)
{
    struct file copy = {.store.name = (char *)path};
    unlink(path);
    int status = sqlite3_open(path, &copy.db);
    sqlite3_backup *backup =
        status == SQLITE_OK ? sqlite3_backup_init(copy.db, "main", file->db, "main") : NULL;
    status = backup ? sqlite3_backup_step(backup, -1) : sqlite3_errcode(copy.db);
    sqlite3_backup_finish(backup);
    int result = status == SQLITE_DONE ? 0 : sqlite_fail(&copy, status, err);
    sqlite3_close(copy.db);
    return result;
}

int store_rewrite_files(struct store *store, struct error *err)
{
    struct file *file = file_of(store);
    AUTO_FREE char *log = xasprintf("%s-wal", store->name);
    AUTO_FREE char *draft = xasprintf("%s.new", store->name);
    AUTO_FREE char *found = xasprintf("%s.found", store->name);
    struct stat now = look_at(file, "");
    bool cut_short = was_cut_short(file, &now);
    if (!cut_short && copy_to(file, draft, err) < 0)
        return -1;

    /* The log fits only the file that it was written for. */
    sqlite3_db_config(file->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    unlink(log);
    if (cut_short)
        return error_set(err, ERROR_SYSTEM, "the store %s was overwritten while in use",
                         store->name);
    sqlite_disconnect(file);
    if (now.st_ino && now.st_ino != file->database.st_ino)
        rename(store->name, found);
    AUTO_FREE char *name = xstrdup(store->name);
    AUTO_CLOSE int folder = open(dirname(name), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (rename(draft, store->name) < 0 || fsync(folder) < 0)
        return error_errno(err, errno, "%s", store->name);
    return sqlite_connect(file, err);
}

int store_check(struct store *store, struct error *err)
{
    AUTO_QUERY struct query query = query_begin(store, "PRAGMA quick_check(1)");
    if (query_row(&query, err) < 0)
        return -1;
    return string_equal(column_string(&query, 0), "ok")
               ? 0
               : sqlite_fail(file_of(store), SQLITE_CORRUPT, err);
}
