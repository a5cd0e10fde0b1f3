#include "cli/output.h"

#include <stdio.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/units.h"

#define GAP 2
#define LAST_COLUMN_LEAST 24

void print_json(const json_t *json)
{
    /* As ASCII, since JSON leaves some characters raw that a terminal would obey. */
    json_dumpf(json, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII);
    putchar('\n');
}

static PRINTF(1, 0) char *printable(const char *format, va_list arguments)
{
    AUTO_TEXT struct text raw = {0};
    struct text safe = {0};
    text_addv(&raw, format, arguments);
    text_add_printable(&safe, text_get(&raw));
    return text_take(&safe);
}

void print_line(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *line = printable(format, arguments);
    va_end(arguments);
    puts(line);
}

void table_add(struct table *table, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *cell = printable(format, arguments);
    va_end(arguments);
    strings_add(&table->cells, cell);
}

void table_add_all(struct table *table, const char *const *cells)
{
    for (size_t i = 0; i < table->columns; i++)
        table_add(table, "%s", cells[i]);
}

static bool begins_character(char byte)
{
    return ((unsigned char)byte & 0xc0) != 0x80;
}

static size_t width_of(const char *cell)
{
    size_t width = 0;
    for (; *cell; cell++)
        width += begins_character(*cell);
    return width;
}

static void print_last_cell(const char *cell, size_t room)
{
    if (width_of(cell) <= room) {
        puts(cell);
        return;
    }
    for (size_t width = 0; (width += begins_character(*cell)) <= room - strlen("..."); cell++)
        putchar(*cell);
    puts("...");
}

void table_print(struct table *table)
{
    AUTO_FREE size_t *widths = xcalloc(table->columns, sizeof *widths);
    for (size_t i = 0; i < table->cells.count; i++)
        widths[i % table->columns] =
            MAX(widths[i % table->columns], width_of(table->cells.items[i]));
    size_t before_last = 0, room = SIZE_MAX;
    for (size_t i = 0; i + 1 < table->columns; i++)
        before_last += widths[i] + GAP;
    struct winsize terminal = {0};
    if (!table->whole && ioctl(STDOUT_FILENO, TIOCGWINSZ, &terminal) == 0 && terminal.ws_col)
        room = MAX(terminal.ws_col, before_last + LAST_COLUMN_LEAST) - before_last;

    for (size_t i = 0, padding = 0; i < table->cells.count; i++) {
        const char *cell = table->cells.items[i];
        size_t column = i % table->columns;
        printf("%*s", column && *cell ? (int)padding : 0, "");
        padding = (column && !*cell ? padding : 0) + widths[column] + GAP - width_of(cell);
        if (column + 1 < table->columns)
            fputs(cell, stdout);
        else
            print_last_cell(cell, room);
    }
    strings_clear(&table->cells);
}

struct cell cell_of(const json_t *object, const char *key)
{
    struct cell cell = {"-"};
    const json_t *member = json_object_get(object, key);
    AUTO_FREE char *bytes = json_to_bytes(member);
    if (bytes)
        STRING_COPY(cell.text, bytes);
    else if (json_is_integer(member))
        snprintf(cell.text, sizeof cell.text, "%lld", json_integer_value(member));
    return cell;
}

int64_t time_of(const json_t *object, const char *key)
{
    struct tm parts = {0};
    const char *rest = strptime(json_get_string(object, key, ""), "%FT%T.", &parts);
    return rest ? timegm(&parts) * 1000 + strtoll(rest, NULL, 10) : UNKNOWN;
}
