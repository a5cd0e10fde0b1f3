#include "job/grid.h"

#include "base/alloc.h"

void grid_clear(struct grid *grid)
{
    for (size_t i = 0; i < grid->count; i++) {
        free(grid->parameters[i].name);
        strings_clear(&grid->parameters[i].values);
    }
    free(grid->parameters);
    *grid = (struct grid){0};
}

void grid_copy(struct grid *copy, const struct grid *grid)
{
    for (size_t i = 0; i < grid->count; i++) {
        struct parameter *parameter = ARRAY_PUSH(copy->parameters, copy->count);
        parameter->name = xstrdup(grid->parameters[i].name);
        strings_add_all(&parameter->values, &grid->parameters[i].values);
    }
}

int64_t grid_size(const struct grid *grid)
{
    int64_t size = 1;
    for (size_t i = 0; i < grid->count; i++)
        size *= (int64_t)grid->parameters[i].values.count;
    return size;
}

static int check_parameter(const struct grid *grid, const char *name, const struct strings *values,
                           struct error *err)
{
    for (size_t i = 0; i < grid->count; i++) {
        if (string_equal(grid->parameters[i].name, name))
            return error_set(err, ERROR_INVALID, "%.80s is given twice", name);
    }
    for (size_t i = 0; i < values->count; i++) {
        if (!*values->items[i])
            return error_set(err, ERROR_INVALID, "%.80s has an empty value", name);
        if (strlen(values->items[i]) > GRID_VALUE_MAX_BYTES)
            return error_set(err, ERROR_INVALID, "%.80s has a value longer than %d bytes", name,
                             GRID_VALUE_MAX_BYTES);
    }
    if (grid->count == GRID_MAX_NAMES)
        return error_set(err, ERROR_INVALID, "a grid has at most %d names", GRID_MAX_NAMES);
    if (grid_size(grid) * (int64_t)values->count > ARRAY_MAX_MEMBERS)
        return error_set(err, ERROR_REFUSED, "an array has at most %d members", ARRAY_MAX_MEMBERS);
    return 0;
}

int grid_add(struct grid *grid, const char *text, struct error *err)
{
    size_t length = strcspn(text, "=");
    if (!length || !text[length] || strcspn(text, "{} \t\n") < length)
        return error_set(err, ERROR_INVALID, "'%.80s' is not NAME=A,B,... such as lr=0.1,0.01",
                         text);
    AUTO_FREE char *name = xstrndup(text, length);
    AUTO_STRINGS struct strings values = {0};
    strings_split(&values, text + length + 1, ',');
    if (check_parameter(grid, name, &values, err) < 0)
        return -1;
    *ARRAY_PUSH(grid->parameters, grid->count) = (struct parameter){TAKE(name), values};
    values = (struct strings){0};
    return 0;
}

json_t *grid_to_json(const struct grid *grid)
{
    json_t *list = grid->count ? json_array() : NULL;
    for (size_t i = 0; i < grid->count; i++) {
        AUTO_FREE char *values = strings_join(&grid->parameters[i].values, ",");
        AUTO_FREE char *text = xasprintf("%s=%s", grid->parameters[i].name, values);
        json_array_append_new(list, json_from_bytes(text));
    }
    return list;
}

int grid_from_json(struct grid *grid, const json_t *json, struct error *err)
{
    AUTO_STRINGS struct strings texts = {0};
    if (!json_to_strings(json, &texts))
        return error_set(err, ERROR_INVALID, "a grid is a list of NAME=A,B,...");
    for (size_t i = 0; i < texts.count; i++) {
        if (grid_add(grid, texts.items[i], err) < 0)
            return error_wrap(err, "--grid");
    }
    return 0;
}

static const char *value_of(const struct grid *grid, int index, size_t place)
{
    size_t rest = (size_t)MAX(index - 1, 0);
    for (size_t i = grid->count - 1; i > place; i--)
        rest /= grid->parameters[i].values.count;
    const struct strings *values = &grid->parameters[place].values;
    return values->items[rest % values->count];
}

json_t *grid_parameters_to_json(const struct grid *grid, int index)
{
    json_t *object = json_object();
    for (size_t i = 0; i < grid->count; i++) {
        AUTO_JSON json_t *name = json_from_bytes(grid->parameters[i].name);
        json_object_set_new(object, json_string_value(name),
                            json_from_bytes(value_of(grid, index, i)));
    }
    return object;
}

/* Whether `text` begins with {name}. */
static bool stands_for(const char *text, const char *name)
{
    return *text == '{' && string_starts(text + 1, name) && text[1 + strlen(name)] == '}';
}

/* The value of the {NAME} that `text` begins with, or NULL. */
static const char *value_at(const struct grid *grid, int index, const struct strings *more,
                            const char *text)
{
    for (size_t i = 0; i < grid->count; i++) {
        if (stands_for(text, grid->parameters[i].name))
            return value_of(grid, index, i);
    }
    for (size_t i = 0; more && i + 1 < more->count; i += 2) {
        if (stands_for(text, more->items[i]))
            return more->items[i + 1];
    }
    return NULL;
}

void grid_expand(const struct grid *grid, int index, const struct strings *more,
                 const char *template, struct text *text)
{
    while (*template) {
        const char *value = value_at(grid, index, more, template);
        size_t length = 1 + strcspn(template + 1, value ? "}" : "{") + (value != NULL);
        text_add_bytes(text, value ? value : template, value ? strlen(value) : length);
        template += length;
    }
}

size_t grid_expanded_bytes(const struct grid *grid, const char *template)
{
    size_t bytes = strlen(template);
    for (size_t i = 0; i < grid->count; i++) {
        const struct parameter *parameter = &grid->parameters[i];
        size_t uses = 0, longest = 0;
        for (const char *brace = template; (brace = strchr(brace, '{')); brace++)
            uses += stands_for(brace, parameter->name);
        for (size_t j = 0; uses && j < parameter->values.count; j++)
            longest = MAX(longest, strlen(parameter->values.items[j]));
        bytes += uses * longest;
    }
    return bytes;
}
