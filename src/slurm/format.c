#include "slurm/format.h"

#include <stdio.h>
#include <time.h>

#include "base/alloc.h"
#include "base/units.h"
#include "base/width.h"

#define NAMED_WIDTH 20

void slurm_row_put(json_t *row, const char *key, const char *bytes)
{
    if (bytes)
        json_object_set_new_nocheck(row, key, json_from_bytes(bytes));
}

void slurm_row_put_number(json_t *row, const char *key, int64_t number)
{
    slurm_row_put(row, key, integer_label(number).text);
}

void slurm_row_add_value(const json_t *row, const char *key, const char *absent, struct text *text)
{
    AUTO_FREE char *value = json_get_bytes(row, key);
    text_add_printable(text, value ? value : absent ? absent : "");
}

void slurm_format_clear(struct slurm_format *format)
{
    for (size_t i = 0; i < format->count; i++)
        free(format->fields[i].suffix);
    free(format->fields);
    free(format->prefix);
    *format = (struct slurm_format){0};
}

static struct slurm_field *add_field(struct slurm_format *format, const struct slurm_column *column,
                                     const char *typed, struct error *err)
{
    if (!column || !column->key || format->count == SLURM_FIELDS_MOST) {
        if (format->count == SLURM_FIELDS_MOST)
            error_set(err, ERROR_INVALID, "a format has at most %d fields", SLURM_FIELDS_MOST);
        else
            error_set(err, ERROR_INVALID, "Invalid format specification: %.80s", typed);
        return NULL;
    }
    struct slurm_field *field = ARRAY_PUSH(format->fields, format->count);
    field->column = column;
    return field;
}

/* Reads [.][WIDTH], and returns what follows. */
static const char *read_width(const char *text, struct slurm_field *field)
{
    field->to_right = *text == '.';
    text += field->to_right;
    field->fits_values = *text == '#';
    size_t digits = strspn(text, "0123456789");
    if (digits)
        field->width = MIN(strtoul(text, NULL, 10), SLURM_WIDTH_MOST);
    return text + digits + field->fits_values;
}

/* Takes the text up to the next field, in which %% is a percent sign. */
static char *read_literal(const char **text)
{
    struct text literal = {0};
    for (; **text && (**text != '%' || (*text)[1] == '%'); *text += 1 + (**text == '%'))
        text_add_bytes(&literal, *text, 1);
    return text_take(&literal);
}

static const struct slurm_column *find_letter(const struct slurm_column *columns, char letter)
{
    while (columns->key && (!letter || columns->letter != letter))
        columns++;
    return columns;
}

int slurm_format_parse(struct slurm_format *format, const struct slurm_column *columns,
                       const char *text, struct error *err)
{
    AUTO_TEXT struct text all = {0};
    for (const struct slurm_column *column = columns; string_equal(text, "%all") && column->key;
         column++) {
        if (column->letter)
            text_addf(&all, "%s%%%c", all.length ? "|" : "", column->letter);
    }
    text = all.length ? all.data : text;
    format->prefix = read_literal(&text);
    while (*text) {
        struct slurm_field read = {0};
        text = read_width(text + 1, &read);
        struct slurm_field *field =
            add_field(format, find_letter(columns, *text), (char[]){'%', *text, '\0'}, err);
        if (!field)
            return -1;
        text++;
        read.column = field->column;
        read.suffix = read_literal(&text);
        *field = read;
    }
    return 0;
}

/* With `is_prefix`, a whole name is still preferred. */
static const struct slurm_column *find_name(const struct slurm_column *columns, const char *name,
                                            bool is_prefix)
{
    const struct slurm_column *begun = NULL;
    for (; columns->key && *name; columns++) {
        if (columns->name && strcasecmp(columns->name, name) == 0)
            return columns;
        if (columns->name && is_prefix && !begun &&
            strncasecmp(columns->name, name, strlen(name)) == 0)
            begun = columns;
    }
    return begun;
}

int slurm_format_parse_names(struct slurm_format *format, const struct slurm_column *columns,
                             const char *text, struct error *err)
{
    AUTO_FREE char *copy = xstrdup(text);
    for (char *rest = copy, *item; (item = strsep(&rest, ","));) {
        const char *name = string_trim(strsep(&item, ":"));
        struct slurm_field *field =
            *name ? add_field(format, find_name(columns, name, false), name, err) : NULL;
        if (!*name)
            continue;
        if (!field)
            return -1;
        field->width = item ? 0 : NAMED_WIDTH;
        field->suffix = item ? xstrdup(read_width(item, field)) : NULL;
    }
    return 0;
}

int slurm_format_parse_widths(struct slurm_format *format, const struct slurm_column *columns,
                              const char *text, struct error *err)
{
    AUTO_FREE char *copy = xstrdup(text);
    for (char *rest = copy, *item; (item = strsep(&rest, ", "));) {
        const char *name = strsep(&item, "%");
        struct slurm_field *field =
            *name ? add_field(format, find_name(columns, name, true), name, err) : NULL;
        if (!*name)
            continue;
        if (!field)
            return -1;
        long width = item ? strtol(item, NULL, 10) : 0;
        width = MAX(MIN(width ? width : field->column->width, SLURM_WIDTH_MOST), -SLURM_WIDTH_MOST);
        field->width = (size_t)labs(width);
        field->to_right = width > 0;
    }
    return 0;
}

json_t *slurm_format_keep(const struct slurm_format *format, const struct slurm_column *columns,
                          const char *order, const json_t *row)
{
    json_t *kept = json_object();
    for (size_t i = 0; i < format->count; i++)
        json_object_set(kept, format->fields[i].column->key,
                        json_object_get(row, format->fields[i].column->key));
    for (; *order; order++) {
        const char *key = find_letter(columns, *order)->key;
        AUTO_FREE char *number_key = key ? xasprintf("%s" SLURM_NUMBER_SUFFIX, key) : NULL;
        if (key) {
            json_object_set(kept, key, json_object_get(row, key));
            json_object_set(kept, number_key, json_object_get(row, number_key));
        }
    }
    return kept;
}

static void add_value(const struct slurm_field *field, const json_t *row, struct text *value)
{
    const struct slurm_column *column = field->column;
    if (row)
        slurm_row_add_value(row, column->key, column->absent, value);
    else
        text_add(value, column->heading ? column->heading : column->name);
}

void slurm_format_fit(struct slurm_format *format, const json_t *rows)
{
    for (size_t place = 0; place < format->count; place++) {
        struct slurm_field *field = &format->fields[place];
        /* The last turn is that of the heading. */
        for (size_t i = 0; field->fits_values && i <= json_array_size(rows); i++) {
            AUTO_TEXT struct text value = {0};
            add_value(field, json_array_get(rows, i), &value);
            field->width = MAX(field->width, string_width(text_get(&value)));
        }
    }
}

/* `mark` ends a value that has been cut. */
static void print_cell(const struct slurm_field *field, const char *value, const char *mark)
{
    bool is_cut = field->width && string_width(value) > field->width;
    AUTO_FREE char *shown = xasprintf(
        "%.*s%s", (int)(is_cut ? string_span(value, field->width - strlen(mark)) : strlen(value)),
        value, is_cut ? mark : "");
    int padding = field->width ? (int)(field->width - string_width(shown)) : 0;
    printf("%*s%s%*s", field->to_right ? padding : 0, "", shown, field->to_right ? 0 : padding, "");
}

void slurm_format_print(const struct slurm_format *format, const json_t *row)
{
    fputs(format->prefix ? format->prefix : "", stdout);
    for (size_t place = 0; place < format->count; place++) {
        const struct slurm_field *field = &format->fields[place];
        AUTO_TEXT struct text value = {0};
        add_value(field, row, &value);
        print_cell(field, text_get(&value), "");
        fputs(field->suffix ? field->suffix : "", stdout);
    }
    putchar('\n');
}

/* A job's name must not pass for several fields. */
static void print_delimited(const char *value, const char *delimiter)
{
    for (const char *c = value; *c; c++) {
        if (*c == '|' && strchr(delimiter, '|'))
            fputs("\\x7c", stdout);
        else
            putchar(*c);
    }
}

void slurm_format_print_record(const struct slurm_format *format, const json_t *row,
                               const char *delimiter, bool ends_with_delimiter)
{
    for (size_t i = 0; i < format->count; i++) {
        AUTO_TEXT struct text value = {0};
        add_value(&format->fields[i], row, &value);
        if (delimiter)
            print_delimited(text_get(&value), delimiter);
        else
            print_cell(&format->fields[i], text_get(&value), row ? "+" : "");
        if (!delimiter || ends_with_delimiter || i + 1 < format->count)
            fputs(delimiter ? delimiter : " ", stdout);
    }
    putchar('\n');
    for (size_t i = 0; !row && !delimiter && i < format->count; i++) {
        for (size_t j = 0; j < format->fields[i].width; j++)
            putchar('-');
        fputs(i + 1 < format->count ? " " : " \n", stdout);
    }
}

struct sort_keys {
    struct sort_key {
        char *key, *number_key;
        int sign;
    } * items;
    size_t count;
};

static void sort_keys_clear(struct sort_keys *keys)
{
    for (size_t i = 0; i < keys->count; i++) {
        free(keys->items[i].key);
        free(keys->items[i].number_key);
    }
    free(keys->items);
}

struct placed_row {
    json_t *row;
    size_t place;
};

static int compare_rows(const void *a, const void *b, void *context)
{
    const struct placed_row *first = a, *second = b;
    const struct sort_keys *keys = context;
    for (size_t i = 0; i < keys->count; i++) {
        const struct sort_key *key = &keys->items[i];
        int64_t x = json_get_integer(first->row, key->number_key, 0),
                y = json_get_integer(second->row, key->number_key, 0);
        int order = x != y ? (x > y) - (x < y)
                           : strverscmp(json_get_string(first->row, key->key, ""),
                                        json_get_string(second->row, key->key, ""));
        if (order)
            return order * key->sign;
    }
    return (first->place > second->place) - (first->place < second->place);
}

int slurm_rows_sort(json_t *rows, const struct slurm_column *columns, const char *order,
                    struct error *err)
{
    AUTO(sort_keys_clear) struct sort_keys keys = {0};
    for (const char *c = order; *c; c++) {
        const struct slurm_column *column = find_letter(columns, *c);
        if (column->key)
            *ARRAY_PUSH(keys.items, keys.count) = (struct sort_key){
                xstrdup(column->key), xasprintf("%s" SLURM_NUMBER_SUFFIX, column->key),
                c > order && c[-1] == '-' ? -1 : 1};
        else if (!strchr("+-,#", *c))
            return error_set(err, ERROR_INVALID, "Invalid sort specification: %c", *c);
    }
    size_t count = json_array_size(rows);
    AUTO_FREE struct placed_row *sorted = xcalloc(count, sizeof *sorted);
    for (size_t i = 0; i < count; i++)
        sorted[i] = (struct placed_row){json_incref(json_array_get(rows, i)), i};
    qsort_r(sorted, count, sizeof *sorted, compare_rows, &keys);
    for (size_t i = 0; i < count; i++)
        json_array_set_new(rows, i, sorted[i].row);
    return 0;
}

void slurm_print_date(void)
{
    char line[32];
    fputs(ctime_r(&(time_t){time(NULL)}, line), stdout);
}
