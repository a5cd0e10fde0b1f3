/* table.h - tables that fit the terminal, and are unstyled and uncut in a pipe.
 *
 * If a table is too wide, its widest columns are cut first. Columns that still do not fit go on a
 * second line of each row. */
#pragma once
#include "base/strings.h"
#include "base/text.h"

/* Zero, with `columns` set, is an empty table. */
struct table {
    size_t columns;
    bool whole;       /* nothing is cut: the last column runs on over as many lines as it needs */
    size_t cut_least; /* how narrow a column may be cut before any is folded; or 0 for the usual */
    struct strings cells;
    size_t *printed_widths; /* of the rows that table_print_part has printed, or NULL */
};

/* Adds the next cell, row by row, made printable. The first row is the heading. */
void table_add(struct table *table, const char *format, ...) PRINTF(2, 3);
void table_add_all(struct table *table, const char *const *cells);

/* Adds the table's lines, none wider than `width`. SIZE_MAX gives one line for each row. */
void table_render(const struct table *table, size_t width, bool bold_heading, struct text *lines);

/* Prints and empties the table. */
void table_print(struct table *table);

/* For a table too long to keep: prints and drops the rows so far. Later rows line up with them,
 * unless they are wider. End with table_print. */
void table_print_part(struct table *table);

/* How many lines table_print would print. */
size_t table_count_lines(const struct table *table);

/* Of standard output. Each is SIZE_MAX unless that is a terminal of known size. */
struct screen_size {
    size_t columns, rows;
};

struct screen_size terminal_size(void);
/* Whether standard output is a terminal that may be styled: not a dumb one, and no NO_COLOR. */
bool terminal_takes_style(void);
