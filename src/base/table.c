#include "base/table.h"

#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/width.h"

#define GAP 2
/* Ids, sizes and bus addresses are all narrower than this, so only prose is ever cut. */
#define CUT_LEAST 20
#define WIDTH_LEAST 8

struct column {
    size_t start, width;
    bool folded; /* the column begins a new line of the row */
};

void table_add(struct table *table, const char *format, ...)
{
    AUTO_TEXT struct text safe = {0};
    va_list arguments;
    va_start(arguments, format);
    text_addv_printable(&safe, format, arguments);
    va_end(arguments);
    strings_add(&table->cells, text_get(&safe));
}

void table_add_all(struct table *table, const char *const *cells)
{
    for (size_t i = 0; i < table->columns; i++)
        table_add(table, "%s", cells[i]);
}

static size_t longest_word(const struct table *table, size_t column)
{
    size_t longest = 0;
    for (size_t i = column; i < table->cells.count; i += table->columns) {
        for (const char *rest = table->cells.items[i]; *rest; rest += strspn(rest, " ")) {
            size_t length = strcspn(rest, " ");
            longest = MAX(longest, length);
            rest += length;
        }
    }
    return longest;
}

static void narrow(const struct table *table, struct column *columns, size_t width)
{
    size_t total = GAP * (table->columns - 1), last = table->columns - 1;
    for (size_t i = 0; i < table->columns; i++)
        total += columns[i].width;
    size_t least = table->whole ? longest_word(table, last) : 0;
    for (; total > width; total--) {
        struct column *widest = &columns[last];
        for (size_t i = 0; !table->whole && i < last; i++)
            widest = columns[i].width >= widest->width ? &columns[i] : widest;
        if (widest->width <= MAX(least, table->cut_least ? table->cut_least : CUT_LEAST))
            return;
        widest->width--;
    }
}

static size_t column_width(const struct table *table, size_t column)
{
    size_t width = table->printed_widths ? table->printed_widths[column] : 0;
    for (size_t i = column; i < table->cells.count; i += table->columns) {
        size_t cell_width = string_width(table->cells.items[i]);
        width = MAX(width, cell_width);
    }
    return width;
}

static void arrange(const struct table *table, struct column *columns, size_t width)
{
    for (size_t i = 0; i < table->columns; i++)
        columns[i].width = column_width(table, i);
    narrow(table, columns, width);
    size_t indent = MIN(columns[0].width + GAP, width / 4), next = 0;
    for (struct column *column = columns; column < columns + table->columns; column++) {
        column->folded = next && next + column->width > width;
        column->start = column->folded ? indent : next;
        column->width = MIN(column->width, width - column->start);
        next = column->start + column->width + GAP;
    }
    struct column *last = &columns[table->columns - 1];
    last->width = width - last->start;
}

static void add_wrapped(struct text *lines, const char *cell, const struct column *column)
{
    for (size_t length; cell[length = string_break(cell, column->width)];) {
        text_add_bytes(lines, cell, length);
        text_addf(lines, "\n%*s", (int)column->start, "");
        cell += length + strspn(cell + length, " ");
    }
    text_add(lines, cell);
}

static void add_row(const struct table *table, const struct column *columns, char *const *cells,
                    struct text *lines)
{
    bool fold_due = false;
    for (size_t i = 0, reached = 0; i < table->columns; i++) {
        fold_due = fold_due || columns[i].folded;
        if (!*cells[i])
            continue;
        text_addf(lines, "%s%*s", fold_due ? "\n" : "",
                  (int)(columns[i].start - (fold_due ? 0 : reached)), "");
        fold_due = false;
        size_t length_before = lines->length;
        if (table->whole && i + 1 == table->columns)
            add_wrapped(lines, cells[i], &columns[i]);
        else
            text_add_cut(lines, cells[i], columns[i].width);
        reached = columns[i].start + string_width(text_get(lines) + length_before);
    }
}

void table_render(const struct table *table, size_t width, bool bold_heading, struct text *lines)
{
    AUTO_FREE struct column *columns = xcalloc(table->columns, sizeof *columns);
    arrange(table, columns, MAX(width, WIDTH_LEAST));
    for (size_t i = 0; i + table->columns <= table->cells.count; i += table->columns) {
        bool bold = bold_heading && i == 0;
        text_add(lines, bold ? "\033[1m" : "");
        add_row(table, columns, &table->cells.items[i], lines);
        text_add(lines, bold ? "\033[0m\n" : "\n");
    }
}

struct screen_size terminal_size(void)
{
    struct winsize size = {0};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    return (struct screen_size){size.ws_col ? size.ws_col : SIZE_MAX,
                                size.ws_row ? size.ws_row : SIZE_MAX};
}

size_t table_count_lines(const struct table *table)
{
    AUTO_TEXT struct text lines = {0};
    table_render(table, terminal_size().columns, false, &lines);
    size_t count = 0;
    for (size_t i = 0; i < lines.length; i++)
        count += lines.data[i] == '\n';
    return count;
}

static void print_rows(const struct table *table)
{
    AUTO_TEXT struct text lines = {0};
    table_render(table, terminal_size().columns, terminal_takes_style() && !table->printed_widths,
                 &lines);
    fputs(text_get(&lines), stdout);
}

void table_print(struct table *table)
{
    print_rows(table);
    strings_clear(&table->cells);
    free(TAKE(table->printed_widths));
}

void table_print_part(struct table *table)
{
    print_rows(table);
    if (!table->printed_widths)
        table->printed_widths = xcalloc(table->columns, sizeof *table->printed_widths);
    for (size_t i = 0; i < table->columns; i++)
        table->printed_widths[i] = column_width(table, i);
    strings_clear(&table->cells);
}

bool terminal_takes_style(void)
{
    const char *no_color = getenv("NO_COLOR"), *type = getenv("TERM");
    return isatty(STDOUT_FILENO) && !(no_color && *no_color) && type && !string_equal(type, "dumb");
}
