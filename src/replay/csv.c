#include "replay/csv.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text_file.h"
#include "base/units.h"

/* The limit on title and comment lines above the header. */
#define MAX_LINES_ABOVE 50

int csv_blame(const struct csv *csv, struct error *err)
{
    return error_wrap(err, "%s: line %zu", csv->path, csv->line);
}

static int read_quoted(struct csv *csv, struct text *cell, struct error *err)
{
    for (csv->cursor++; *csv->cursor; csv->cursor++) {
        if (*csv->cursor == '"' && *++csv->cursor != '"')
            return 0;
        csv->next_line += *csv->cursor == '\n';
        text_add_bytes(cell, csv->cursor, 1);
    }
    return error_set(err, ERROR_INVALID, "a quote is not closed");
}

static int read_row(struct csv *csv, struct error *err)
{
    const char ends[] = {csv->separator, '\n', '\0'};
    AUTO_TEXT struct text cell = {0};
    strings_clear(&csv->row);
    csv->line = csv->next_line++;
    for (char end = csv->separator; end == csv->separator;) {
        if (csv->row.count == CSV_MAX_COLUMNS)
            return error_set(err, ERROR_INVALID, "more than %d cells", CSV_MAX_COLUMNS);
        cell.length = 0;
        csv->cursor += strspn(csv->cursor, " ");
        if (*csv->cursor == '"' && read_quoted(csv, &cell, err) < 0)
            return -1;
        size_t length = strcspn(csv->cursor, ends);
        text_add_bytes(&cell, csv->cursor, length);
        strings_add(&csv->row, string_trim(cell.data));
        end = csv->cursor[length];
        csv->cursor += length + (end != '\0');
    }
    return 0;
}

static bool is_name(const char *cell, const char *name)
{
    if (!name)
        return false;
    for (; *cell && *name; cell++, name++) {
        if ((*cell == ' ' || *cell == '-' ? '_' : tolower((unsigned char)*cell)) != *name)
            return false;
    }
    return *cell == *name;
}

/* The index of the first cell from `from` on that has this name, or UNKNOWN. */
static int find_name(const struct csv *csv, const char *name, int from)
{
    for (int i = from; i < (int)csv->row.count; i++) {
        if (is_name(csv->row.items[i], name))
            return i;
    }
    return UNKNOWN;
}

/* Gives the number of required columns that the current row names. */
static size_t find_columns(struct csv *csv, size_t count)
{
    size_t found = 0;
    for (size_t i = 0; i < count; i++) {
        csv->places[i] = find_name(csv, csv->columns[i].name, 0);
        if (csv->places[i] == UNKNOWN)
            csv->places[i] = find_name(csv, csv->columns[i].other_name, 0);
        found += csv->columns[i].required && csv->places[i] != UNKNOWN;
    }
    return found;
}

static bool find_header(struct csv *csv, size_t count)
{
    const char *line = text_get(&csv->contents);
    for (size_t number = 1; *line && number <= MAX_LINES_ABOVE; number++) {
        for (const char *separator = ",;\t"; *separator; separator++) {
            csv->cursor = line;
            csv->next_line = number;
            csv->separator = *separator;
            if (read_row(csv, NULL) == 0 && find_columns(csv, count) > 1)
                return true;
        }
        line += strcspn(line, "\n");
        line += *line == '\n';
    }
    return false;
}

static int check_header(const struct csv *csv, size_t count, bool found, struct error *err)
{
    AUTO_TEXT struct text missing = {0};
    for (size_t i = 0; i < count; i++) {
        const struct csv_column *column = &csv->columns[i];
        if (column->required && (!found || csv->places[i] == UNKNOWN)) {
            text_separate(&missing, ", ");
            text_add(&missing, column->name);
        } else if (found && find_name(csv, column->name, csv->places[i] + 1) != UNKNOWN) {
            error_set(err, ERROR_INVALID, "two columns are named %s", column->name);
            return csv_blame(csv, err);
        }
    }
    if (!found)
        return error_set(err, ERROR_INVALID, "%s: %s; it needs the columns %s", csv->path,
                         csv->contents.length ? "no header row" : "the file is empty",
                         text_get(&missing));
    if (!missing.length)
        return 0;
    error_set(err, ERROR_INVALID, "the header lacks %s", text_get(&missing));
    return csv_blame(csv, err);
}

int csv_open(struct csv *csv, const char *path, const struct csv_column *columns, size_t count,
             struct error *err)
{
    *csv = (struct csv){.path = path, .columns = columns};
    if (text_file_read(path, CSV_MAX_BYTES, &csv->contents, err) < 0)
        return -1;
    /* Spreadsheets on a Mac may end rows with a lone CR. */
    for (char *end = csv->contents.data; (end = strchr(end, '\r'));)
        *end = '\n';
    bool found = find_header(csv, count);
    csv->width = csv->row.count;
    return check_header(csv, count, found, err);
}

void csv_close(struct csv *csv)
{
    text_clear(&csv->contents);
    strings_clear(&csv->row);
}

static size_t filled_width(const struct strings *row)
{
    size_t width = row->count;
    while (width > 0 && !*row->items[width - 1])
        width--;
    return width;
}

int csv_next(struct csv *csv, struct error *err)
{
    while (*csv->cursor) {
        if (read_row(csv, err) < 0)
            return csv_blame(csv, err);
        size_t width = filled_width(&csv->row);
        if (width > csv->width) {
            error_set(err, ERROR_INVALID, "%zu cells, and the header has %zu", width, csv->width);
            return csv_blame(csv, err);
        }
        if (width > 0 && is_name(csv->row.items[0], "total")) {
            error_set(err, ERROR_INVALID, "this looks like a row of totals; remove it");
            return csv_blame(csv, err);
        }
        if (width > 0)
            return 1;
    }
    return 0;
}

const char *csv_text(const struct csv *csv, size_t column)
{
    int place = csv->places[column];
    return place == UNKNOWN || (size_t)place >= csv->row.count ? "" : csv->row.items[place];
}

int csv_integer(const struct csv *csv, size_t column, int64_t max, int64_t *value,
                struct error *err)
{
    const char *cell = csv_text(csv, column), *name = csv->columns[column].name;
    *value = UNKNOWN;
    if (!*cell)
        return csv->columns[column].required ? error_set(err, ERROR_INVALID, "%s is empty", name)
                                             : 0;

    /* Data frames write 4 as 4.0 and 100000 as 1e+05. But 4.000 may be four thousand. */
    char digits[96], *end = NULL;
    STRING_COPY(digits, cell);
    const char *point = strchr(cell, '.');
    double number = strtod(cell, &end);
    bool decimal = !*end && !strpbrk(cell, "xX");
    bool ambiguous = point && strlen(point) == strlen(".000") && !strpbrk(point, "eE");
    if (decimal && !ambiguous && fabs(number) < 0x1p53 && number == floor(number))
        snprintf(digits, sizeof digits, "%" PRId64, (int64_t)number);
    return integer_parse(digits, 0, max, value, err) < 0 ? error_wrap(err, "%s", name) : 0;
}
