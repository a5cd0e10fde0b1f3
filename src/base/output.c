#include "base/output.h"

#include <stdio.h>
#include <time.h>

#include "base/alloc.h"
#include "base/units.h"

/* ASCII, since JSON leaves some terminal control characters unescaped. */
#define JSON_STYLE (JSON_INDENT(2) | JSON_ENSURE_ASCII)

void print_json(const json_t *json)
{
    json_dumpf(json, stdout, JSON_STYLE);
    putchar('\n');
}

void print_json_item(const char *key, size_t index, const json_t *item)
{
    if (index)
        putchar(',');
    else
        printf("{\n  \"%s\": [", key);
    AUTO_FREE char *text = json_dumps(item, JSON_STYLE);
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
        printf("\n    %s", line);
}

void print_json_items_end(const char *key, size_t count)
{
    if (count)
        puts("\n  ]\n}");
    else
        printf("{\n  \"%s\": []\n}\n", key);
}

void print_line(const char *format, ...)
{
    AUTO_TEXT struct text safe = {0};
    va_list arguments;
    va_start(arguments, format);
    text_addv_printable(&safe, format, arguments);
    va_end(arguments);
    puts(text_get(&safe));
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
