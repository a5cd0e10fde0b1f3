#include "pbs/attributes.h"

#include <stdio.h>
#include <time.h>

#include "base/alloc.h"
#include "base/log.h"
#include "base/output.h"
#include "config/pbs.h"

#define LINE_COLUMNS 78
#define TAB_COLUMNS 8

int pbs_form_read(struct pbs_form *form, int letter, const char *value)
{
    static const char *const names[] = {[PBS_JSON] = "json", [PBS_DSV] = "dsv"};
    int found = letter == 'F' ? string_index(names, ARRAY_LEN(names), value) : 0;
    if (found < 0)
        log_notice("-F: '%.80s' is not json or dsv", value);
    else if (letter == 'D' && !*value)
        log_notice("-D: the delimiter is empty");
    else {
        form->syntax = letter == 'F' ? (unsigned)found : form->syntax;
        form->delimiter = letter == 'D' ? value : form->delimiter;
        return 0;
    }
    return -1;
}

static char *value_text(const json_t *value)
{
    AUTO_STRINGS struct strings items = {0};
    if (json_is_array(value) && json_to_strings(value, &items))
        return strings_join(&items, ", ");
    return json_is_string(value) ? json_to_bytes(value) : json_compact(value);
}

static void print_wrapped(const char *line, int indent, bool wraps)
{
    int column = printf("%*s", indent, "");
    for (const char *c = line; *c; c++) {
        bool begins_character = ((unsigned char)*c & 0xc0) != 0x80;
        if (wraps && begins_character && column++ == LINE_COLUMNS) {
            fputs("\n\t", stdout);
            column = TAB_COLUMNS + 1;
        }
        putchar(*c);
    }
    putchar('\n');
}

static const char *delimiter_of(const struct pbs_form *form)
{
    return form->delimiter ? form->delimiter : "|";
}

/* A backslash goes before the delimiter and before a backslash, so that no value ends its field. */
static void print_field(const char *field, const char *delimiter)
{
    for (const char *c = field; *c; c++) {
        if (*c == '\\' || string_starts(c, delimiter))
            putchar('\\');
        putchar(*c);
    }
}

static void print_attribute(const struct pbs_form *form, int indent, const char *key,
                            const json_t *value)
{
    AUTO_FREE char *bytes = value_text(value);
    AUTO_FREE char *raw = xasprintf(form->syntax == PBS_DSV ? "%s=%s" : "%s = %s", key, bytes);
    AUTO_TEXT struct text line = {0};
    text_add_printable(&line, raw);
    if (form->syntax == PBS_DSV) {
        fputs(delimiter_of(form), stdout);
        print_field(text_get(&line), delimiter_of(form));
    } else {
        print_wrapped(text_get(&line), indent, form->wraps);
    }
}

static void print_record(const struct pbs_form *form, const struct pbs_record_kind *kind,
                         const char *name, json_t *attributes)
{
    AUTO_TEXT struct text heading = {0};
    text_add(&heading, form->syntax == PBS_DSV && !*kind->heading ? "Name=" : kind->heading);
    text_add_printable(&heading, name);
    if (form->syntax == PBS_DSV)
        print_field(text_get(&heading), delimiter_of(form));
    else
        puts(text_get(&heading));
    const char *key, *resource;
    json_t *value, *amount;
    json_object_foreach (attributes, key, value) {
        if (!json_is_object(value))
            print_attribute(form, kind->indent, key, value);
        json_object_foreach (value, resource, amount) {
            AUTO_FREE char *dotted = xasprintf("%s.%s", key, resource);
            print_attribute(form, kind->indent, dotted, amount);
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

static void print_xml(json_t *records, const char *element, const char *name_element)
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

void pbs_records_print(const struct pbs_form *form, const struct pbs_record_kind *kind,
                       json_t *records, const char *server)
{
    const char *name;
    json_t *attributes;
    if (form->syntax == PBS_JSON) {
        AUTO_JSON json_t *document =
            json_pack("{sI ss so sO}", "timestamp", (json_int_t)time(NULL), "pbs_version",
                      "gpulot-" GPULOT_VERSION, "pbs_server", json_from_bytes(server),
                      kind->json_key, records);
        print_json(document);
    } else if (form->syntax == PBS_XML) {
        print_xml(records, kind->xml_element, kind->xml_name_element);
    } else {
        json_object_foreach (records, name, attributes)
            print_record(form, kind, name, attributes);
    }
}
