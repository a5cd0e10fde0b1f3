/* output.h - reports on standard output, with control characters in users' text escaped. */
#pragma once
#include "base/json.h"
#include "base/table.h"

void print_json(const json_t *json);

/* These print what print_json would of {KEY: [...]}, an item at a time. `index` counts from 0. */
void print_json_item(const char *key, size_t index, const json_t *item);
void print_json_items_end(const char *key, size_t count);

/* Prints one line. */
void print_line(const char *format, ...) PRINTF(1, 2);

/* A member that is a string, as its bytes; a number in decimal; or "-". For use in one expression.
 */
struct cell {
    char text[2048];
};
struct cell cell_of(const json_t *object, const char *key);

/* Milliseconds since 1970 from one of the daemon's times, or UNKNOWN. */
int64_t time_of(const json_t *object, const char *key);
