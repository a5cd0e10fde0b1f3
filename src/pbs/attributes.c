#include "pbs/attributes.h"

#include <stdio.h>

#include "base/alloc.h"
#include "config/pbs.h"

#define LINE_COLUMNS 78
#define TAB_COLUMNS 8

static char *value_text(const json_t *value)
{
    return json_is_string(value) ? json_to_bytes(value) : json_compact(value);
}

static void print_attribute(const char *key, const json_t *value, int indent, bool wrap)
{
    AUTO_FREE char *bytes = value_text(value), *raw = xasprintf("%s = %s", key, bytes);
    AUTO_TEXT struct text line = {0};
    text_add_printable(&line, raw);
    int column = printf("%*s", indent, "");
    for (const char *c = text_get(&line); *c; c++) {
        bool begins_character = ((unsigned char)*c & 0xc0) != 0x80;
        if (wrap && begins_character && column++ == LINE_COLUMNS) {
            fputs("\n\t", stdout);
            column = TAB_COLUMNS + 1;
        }
        putchar(*c);
    }
    putchar('\n');
}

void pbs_attributes_print(json_t *attributes, int indent, bool wrap)
{
    const char *key, *resource;
    json_t *value, *amount;
    json_object_foreach (attributes, key, value) {
        if (!json_is_object(value))
            print_attribute(key, value, indent, wrap);
        json_object_foreach (value, resource, amount) {
            AUTO_FREE char *name = xasprintf("%s.%s", key, resource);
            print_attribute(name, amount, indent, wrap);
        }
    }
    putchar('\n');
}

/* Users choose resource names, and not every such name is a valid XML element name. */
static void add_element(struct text *xml, const char *key, json_t *value)
{
    AUTO_FREE char *name = !pbs_name_is_plain(key)        ? xstrdup("_")
                           : strchr("0123456789.-", *key) ? xasprintf("_%s", key)
                                                          : xstrdup(key);
    text_addf(xml, "<%s>", name);
    const char *inner_key;
    json_t *inner;
    json_object_foreach (value, inner_key, inner)
        add_element(xml, inner_key, inner);
    if (!json_is_object(value)) {
        AUTO_FREE char *bytes = value_text(value);
        text_add_xml(xml, bytes);
    }
    text_addf(xml, "</%s>", name);
}

void pbs_attributes_print_xml(json_t *records, const char *element, const char *name_element)
{
    const char *name;
    json_t *attributes;
    fputs("<?xml version=\"1.0\"?>\n<Data>", stdout);
    json_object_foreach (records, name, attributes) {
        AUTO_JSON json_t *whole = json_pack("{ss}", name_element, name);
        json_object_update(whole, attributes);
        AUTO_TEXT struct text xml = {0};
        add_element(&xml, element, whole);
        fputs(text_get(&xml), stdout);
    }
    puts("</Data>");
}
