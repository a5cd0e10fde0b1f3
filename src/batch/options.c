#include "batch/options.h"

#include "base/alloc.h"
#include "base/text.h"

const struct batch_option *batch_option_find(const struct batch_options *options, const char *name)
{
    for (size_t i = 0; i < options->count; i++) {
        if (string_equal(options->items[i].name, name))
            return &options->items[i];
    }
    return NULL;
}

const char *batch_option_value(const struct batch_options *options, const char *name)
{
    const struct batch_option *option = batch_option_find(options, name);
    return option ? option->value : NULL;
}

void batch_options_remove(struct batch_options *options, const struct batch_option *option)
{
    if (!option)
        return;
    size_t place = (size_t)(option - options->items);
    free(option->name);
    free(option->value);
    memmove(options->items + place, option + 1, (--options->count - place) * sizeof *option);
}

void batch_options_set(struct batch_options *options, const char *name, const char *value, int line,
                       struct batch_diagnostics *diags)
{
    batch_options_remove(options, batch_option_find(options, name));
    if (options->count == BATCH_OPTIONS_MOST) {
        batch_refuse(diags, line, "more than %d options", BATCH_OPTIONS_MOST);
        return;
    }
    options->items = xreallocarray(options->items, options->count + 1, sizeof *options->items);
    options->items[options->count++] = (struct batch_option){xstrdup(name), xstrdup(value), line};
}

json_t *batch_options_to_json(const struct batch_options *options, batch_option_test *keeps)
{
    json_t *json = json_array();
    for (size_t i = 0; i < options->count; i++) {
        const struct batch_option *option = &options->items[i];
        if (keeps(option->name))
            json_array_append_new(json,
                                  json_pack("[so]", option->name, json_from_bytes(option->value)));
    }
    return json;
}

void batch_options_from_json(struct batch_options *options, const json_t *json,
                             batch_option_test *keeps)
{
    AUTO_DIAGNOSTICS struct batch_diagnostics unheard = {0};
    for (size_t i = 0; i < json_array_size(json); i++) {
        const json_t *pair = json_array_get(json, i);
        const char *name = json_string_value(json_array_get(pair, 0));
        AUTO_FREE char *value = json_to_bytes(json_array_get(pair, 1));
        if (name && *name && value && keeps(name))
            batch_options_set(options, name, value, BATCH_STORED, &unheard);
    }
}

void batch_options_clear(struct batch_options *options)
{
    for (size_t i = 0; i < options->count; i++) {
        free(options->items[i].name);
        free(options->items[i].value);
    }
    free(options->items);
    *options = (struct batch_options){0};
}
