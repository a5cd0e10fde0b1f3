/* csv.h - tables whose columns are found by name, as programs and spreadsheets save them. */
#pragma once
#include "base/error.h"
#include "base/strings.h"
#include "base/text.h"

#define CSV_MAX_BYTES ((size_t)100 << 20)
#define CSV_MAX_COLUMNS 1024
#define CSV_MAX_WANTED 8

struct csv_column {
    const char *name, *other_name; /* `other_name` may be NULL */
    bool required;
};

struct csv {
    struct text contents;
    const char *path, *cursor;
    char separator;
    size_t line, next_line; /* where the current row, and the next, begin */
    struct strings row;
    size_t width; /* the number of cells in the header */
    const struct csv_column *columns;
    int places[CSV_MAX_WANTED]; /* each column's index in a row, or UNKNOWN */
};

/* Reads the file and finds its header: the first row, split by commas, semicolons or tabs, that
 * names two required columns. Case, spaces and hyphens in names do not matter. */
MUST_USE int csv_open(struct csv *csv, const char *path, const struct csv_column *columns,
                      size_t count, struct error *err);
void csv_close(struct csv *csv);
#define AUTO_CSV AUTO(csv_close)

/* Moves to the next row that is not blank. 1 if there is one, 0 at the end, -1 on failure. */
MUST_USE int csv_next(struct csv *csv, struct error *err);

/* A cell of the current row, trimmed; "" if the column is absent. */
const char *csv_text(const struct csv *csv, size_t column);

/* A whole number from 0 to `max`. An empty cell of a column that is not required is UNKNOWN. */
MUST_USE int csv_integer(const struct csv *csv, size_t column, int64_t max, int64_t *value,
                         struct error *err);

/* Puts the file and the current line before the error's text, and returns -1. */
int csv_blame(const struct csv *csv, struct error *err);
