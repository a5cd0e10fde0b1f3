/* output.h - reports on standard output. Users' text is shown, and never obeyed by the terminal. */
#pragma once
#include "base/json.h"
#include "base/text.h"

void print_json(const json_t *json);

/* Prints one line. */
void print_line(const char *format, ...) PRINTF(1, 2);

/* Zero, with `columns` set, is an empty table. */
struct table {
    size_t columns;
    bool whole; /* its last column is never cut */
    struct strings cells;
};

/* Adds the next cell, row by row. The first row is the heading. */
void table_add(struct table *table, const char *format, ...) PRINTF(2, 3);
void table_add_all(struct table *table, const char *const *cells);

/* Prints and empties it. On a terminal the last column is cut to fit. */
void table_print(struct table *table);

/* A member that is a string, as its bytes; a number in decimal; or "-". For use in one expression.
 */
struct cell {
    char text[2048];
};
struct cell cell_of(const json_t *object, const char *key);

/* Milliseconds since 1970 from one of the daemon's times, or UNKNOWN. */
int64_t time_of(const json_t *object, const char *key);
