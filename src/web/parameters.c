#include "web/parameters.h"

#include <event2/http.h>

#include "base/alloc.h"
#include "base/spelling.h"
#include "base/text.h"

static int add_decoded(struct strings *list, const char *encoded, struct error *err)
{
    size_t length = 0;
    AUTO_FREE char *decoded = evhttp_uridecode(encoded, true, &length);
    if (!decoded || strlen(decoded) != length)
        return error_set(err, ERROR_INVALID, "a parameter has a NUL byte");
    strings_add(list, decoded);
    return 0;
}

int parameters_parse(struct parameters *parameters, const char *query, struct error *err)
{
    AUTO_FREE char *copy = xstrdup(query);
    for (char *rest = copy, *value; (value = strsep(&rest, "&"));) {
        if (!*value)
            continue;
        if (parameters->names.count == PARAMETERS_MOST)
            return error_set(err, ERROR_INVALID, "there are more than %d parameters",
                             PARAMETERS_MOST);
        const char *name = strsep(&value, "=");
        if (add_decoded(&parameters->values, value ? value : "", err) < 0 ||
            add_decoded(&parameters->names, name, err) < 0)
            return -1;
    }
    return 0;
}

void parameters_clear(struct parameters *parameters)
{
    strings_clear(&parameters->names);
    strings_clear(&parameters->values);
}

const char *parameters_get(const struct parameters *parameters, const char *name)
{
    for (size_t i = parameters->names.count; i-- > 0;) {
        if (string_equal(parameters->names.items[i], name))
            return parameters->values.items[i];
    }
    return NULL;
}

static const struct flag_rule *find_rule(const struct syntax *syntax, const char *name,
                                         struct error *err)
{
    struct spelling spelling = {.typed = name};
    for (size_t i = 0; i < ARRAY_LEN(syntax->options); i++) {
        for (const struct flag_rule *rule = syntax->options[i]; rule && rule->name; rule++) {
            if (string_equal(rule->name, name))
                return rule;
            spelling_offer(&spelling, rule->name);
        }
    }
    error_set(err, ERROR_INVALID, "unknown parameter '%.80s'%s", name,
              spelling_hint(&spelling).text);
    return NULL;
}

int parameters_to_words(const struct parameters *parameters, const struct syntax *syntax,
                        struct strings *words, struct error *err)
{
    static const char *const on[] = {"", "true", "1"}, *const off[] = {"false", "0"};
    for (size_t i = 0; i < parameters->names.count; i++) {
        const char *name = parameters->names.items[i], *value = parameters->values.items[i];
        if (string_equal(name, "token"))
            continue;
        const struct flag_rule *rule = find_rule(syntax, name, err);
        if (!rule)
            return -1;
        if (rule->value)
            strings_addf(words, "--%s=%s", name, value);
        else if (string_index(on, ARRAY_LEN(on), value) >= 0)
            strings_addf(words, "--%s", name);
        else if (string_index(off, ARRAY_LEN(off), value) < 0)
            return error_set(err, ERROR_INVALID, "%s is true or false, and not '%.80s'", name,
                             value);
    }
    return 0;
}
