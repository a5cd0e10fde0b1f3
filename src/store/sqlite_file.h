/* sqlite_file.h - looks after the files of a SQLite store that is open. */
#pragma once
#include "store/store.h"

/* Whether anything has been written since the last sync. */
bool store_is_unsynced(struct store *store);

/* Whether one of its files has been removed, replaced or cut short. */
bool store_files_changed(struct store *store);

/* Writes the store out again from the files that it has open. A file that has taken its place is
 * kept, as NAME.found. It fails if the store was cut short, and the store must then be closed. */
MUST_USE int store_rewrite_files(struct store *store, struct error *err);

/* Reads the whole store, and fails if it is damaged. */
MUST_USE int store_check(struct store *store, struct error *err);
