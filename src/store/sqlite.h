/* sqlite.h - what sqlite.c and sqlite_file.c share. */
#pragma once
#include <sqlite3.h>
#include <sys/stat.h>

#include "base/map.h"
#include "store/database.h"

struct file {
    struct store store;
    sqlite3 *db;
    struct map statements;
    bool unsynced;
    struct stat database, log; /* the two files, as last seen */
};

static inline struct file *file_of(struct store *store)
{
    return (struct file *)store;
}

/* Fills *err for a result code of the file's connection, and returns -1. */
int sqlite_fail(const struct file *file, int status, struct error *err);

/* Opens file->store.name, and brings it to the current format. */
MUST_USE int sqlite_connect(struct file *file, struct error *err);
void sqlite_disconnect(struct file *file);

/* Remembers which files the connection has. */
void sqlite_note_files(struct file *file);
