#include "config/yaml.h"

#include <yaml.h>

#include "base/text_file.h"

#define AUTO_EVENT AUTO(yaml_event_delete)

struct reader {
    yaml_parser_t parser;
    const char *text;
    int values;
    struct error *err;
};

static int line_of(const yaml_event_t *event)
{
    return (int)event->start_mark.line + 1;
}

static int next_event(struct reader *reader, yaml_event_t *event)
{
    const yaml_parser_t *parser = &reader->parser;
    if (yaml_parser_parse(&reader->parser, event))
        return 0;
    size_t line = parser->problem_mark.line + 1;
    const char *hint = "";
    if (parser->error == YAML_READER_ERROR) {
        line = 1;
        for (size_t i = 0; i < parser->problem_offset && reader->text[i]; i++)
            line += reader->text[i] == '\n' || reader->text[i] == '\r';
        hint = "; save the file as UTF-8";
    } else if (*reader->text == '\t' || strstr(reader->text, "\n\t") ||
               strstr(reader->text, "\r\t")) {
        hint = "; indent with spaces, not tabs";
    } else if (strstr(reader->text, NO_BREAK_SPACE)) {
        hint = "; the file has a no-break space, as text copied from a web page may";
    }
    return error_set(reader->err, ERROR_INVALID, "line %zu: %s%s", line, parser->problem, hint);
}

static json_t *read_node(struct reader *reader, const yaml_event_t *first, int line, int depth);

/* YAML treats typographic characters as letters, so a name would silently keep curly quotes. */
static int check_typography(struct reader *reader, const yaml_event_t *scalar)
{
    if (scalar->data.scalar.style != YAML_PLAIN_SCALAR_STYLE)
        return 0;
    const char *text = (const char *)scalar->data.scalar.value;
    const char *blank = strstr(text, NO_BREAK_SPACE), *what = lookalike_at(blank ? blank : text);
    return what ? lookalike_refuse(what, (size_t)line_of(scalar), reader->err) : 0;
}

static json_t *read_scalar(const yaml_event_t *event)
{
    static const char *const nulls[] = {"", "~", "null"};
    const char *text = (const char *)event->data.scalar.value;
    if (event->data.scalar.plain_implicit && string_index(nulls, ARRAY_LEN(nulls), text) >= 0)
        return json_null();
    return json_from_bytes(text);
}

static json_t *read_sequence(struct reader *reader, int depth)
{
    AUTO_JSON json_t *array = json_array();
    for (;;) {
        AUTO_EVENT yaml_event_t item = {0};
        if (next_event(reader, &item) < 0)
            return NULL;
        if (item.type == YAML_SEQUENCE_END_EVENT)
            return TAKE(array);
        if (json_array_append_new(array, read_node(reader, &item, line_of(&item), depth)) < 0)
            return NULL;
    }
}

static int read_member(struct reader *reader, const yaml_event_t *key, json_t *object, int depth)
{
    if (key->type != YAML_SCALAR_EVENT)
        return error_set(reader->err, ERROR_INVALID, "line %d: a key must be plain text",
                         line_of(key));
    if (check_typography(reader, key) < 0)
        return -1;
    const char *name = (const char *)key->data.scalar.value;
    const json_t *earlier = json_object_get(object, name);
    if (earlier)
        return error_set(reader->err, ERROR_INVALID, "line %d: '%.80s' is already on line %d",
                         line_of(key), name, yaml_line(earlier));
    AUTO_EVENT yaml_event_t value = {0};
    if (next_event(reader, &value) < 0)
        return -1;
    return json_object_set_new_nocheck(object, name,
                                       read_node(reader, &value, line_of(key), depth));
}

static json_t *read_mapping(struct reader *reader, int depth)
{
    AUTO_JSON json_t *object = json_object();
    for (;;) {
        AUTO_EVENT yaml_event_t key = {0};
        if (next_event(reader, &key) < 0)
            return NULL;
        if (key.type == YAML_MAPPING_END_EVENT)
            return TAKE(object);
        if (read_member(reader, &key, object, depth) < 0)
            return NULL;
    }
}

static json_t *read_node(struct reader *reader, const yaml_event_t *first, int line, int depth)
{
    json_t *value = NULL;
    if (depth > YAML_MAX_DEPTH)
        error_set(reader->err, ERROR_INVALID, "line %d: nested deeper than %d levels", line,
                  YAML_MAX_DEPTH);
    else if (++reader->values > YAML_MAX_VALUES)
        error_set(reader->err, ERROR_INVALID, "line %d: more than the limit of %d values", line,
                  YAML_MAX_VALUES);
    else if (first->type == YAML_SCALAR_EVENT)
        value = check_typography(reader, first) < 0 ? NULL : read_scalar(first);
    else if (first->type == YAML_SEQUENCE_START_EVENT)
        value = read_sequence(reader, depth + 1);
    else if (first->type == YAML_MAPPING_START_EVENT)
        value = read_mapping(reader, depth + 1);
    else
        error_set(reader->err, ERROR_INVALID, "line %d: aliases are not read; write the value out",
                  line);
    return value ? json_pack("{si so}", "line", line, "value", value) : NULL;
}

static json_t *read_stream(struct reader *reader)
{
    AUTO_JSON json_t *root = NULL;
    for (;;) {
        AUTO_EVENT yaml_event_t event = {0};
        if (next_event(reader, &event) < 0)
            return NULL;
        if (event.type == YAML_STREAM_END_EVENT)
            return root ? TAKE(root) : json_pack("{si sn}", "line", 1, "value");
        if (event.type == YAML_STREAM_START_EVENT || event.type == YAML_DOCUMENT_START_EVENT ||
            event.type == YAML_DOCUMENT_END_EVENT)
            continue;
        if (root) {
            error_set(reader->err, ERROR_INVALID, "line %d: a second document", line_of(&event));
            return NULL;
        }
        root = read_node(reader, &event, line_of(&event), 0);
        if (!root)
            return NULL;
    }
}

json_t *yaml_parse(const char *text, struct error *err)
{
    struct reader reader = {.text = text, .err = err};
    yaml_parser_initialize(&reader.parser);
    yaml_parser_set_input_string(&reader.parser, (const unsigned char *)text, strlen(text));
    json_t *root = read_stream(&reader);
    yaml_parser_delete(&reader.parser);
    return root;
}
