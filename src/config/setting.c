#include "config/setting.h"

#include <strings.h>

#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"

static int refuse_key(const char *key, int line, const struct setting *table, struct error *err)
{
    AUTO_TEXT struct text known = {0};
    size_t head = strcspn(key, ".");
    for (; table->key; table++) {
        if (key[head] && strlen(table->key) == head && strncasecmp(table->key, key, head) == 0)
            return error_set(err, ERROR_INVALID,
                             "line %d: unknown key '%.80s'; nest it, as in '%s: {%.80s: ...}'",
                             line, key, table->key, key + head + 1);
        text_separate(&known, ", ");
        text_add(&known, table->key);
    }
    return error_set(err, ERROR_INVALID, "line %d: unknown key '%.80s'; the keys here are %s", line,
                     key, text_get(&known));
}

int settings_read(const json_t *node, const struct setting *table, void *target, struct error *err)
{
    json_t *members = yaml_value(node);
    if (!json_is_object(members) && !json_is_null(members))
        return error_set(
            err, ERROR_INVALID,
            "line %d: expected 'key: value' lines, with a space after the colon, such as '%s: ...'",
            yaml_line(node), table->key);
    AUTO_JSON json_t *seen = json_object();
    const char *key;
    json_t *member;
    json_object_foreach (members, key, member) {
        const struct setting *setting = table;
        while (setting->key && strcasecmp(setting->key, key) != 0)
            setting++;
        if (!setting->key)
            return refuse_key(key, yaml_line(member), table, err);
        const json_t *earlier = json_object_get(seen, setting->key);
        if (earlier)
            return error_set(err, ERROR_INVALID, "line %d: '%s' is already on line %d",
                             yaml_line(member), key, yaml_line(earlier));
        json_object_set(seen, setting->key, member);
        if (json_is_null(yaml_value(member)))
            continue;
        const char *word = json_string_value(yaml_value(member));
        if (setting->section && word && !strchr(word, ':'))
            return error_set(err, ERROR_INVALID,
                             "line %d: %s has keys of its own, as in '%s: {%s: ...}'",
                             yaml_line(member), key, key, setting->section->key);
        void *place = (char *)target + setting->offset;
        if ((setting->section ? settings_read(member, setting->section, place, err)
                              : setting->read(member, place, err)) == 0)
            continue;
        return string_starts(err->text, "line ")
                   ? -1
                   : error_wrap(err, "line %d: %s", yaml_line(member), key);
    }
    return 0;
}

const char *setting_scalar(const json_t *node, struct error *err)
{
    const char *text = json_string_value(yaml_value(node));
    if (!text)
        error_set(err, ERROR_INVALID, "expected a single value");
    return text;
}

int setting_bool(const json_t *node, void *target, struct error *err)
{
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on"};
    const char *text = setting_scalar(node, err);
    if (!text)
        return -1;
    int found = string_index(words, ARRAY_LEN(words), text);
    if (found < 0)
        return error_set(err, ERROR_INVALID, "'%.80s' is not true or false", text);
    *(bool *)target = found % 2;
    return 0;
}

int setting_count(const json_t *node, void *target, struct error *err)
{
    const char *text = setting_scalar(node, err);
    return text ? integer_parse(text, 0, INT32_MAX, target, err) : -1;
}

int setting_duration(const json_t *node, void *target, struct error *err)
{
    const char *text = setting_scalar(node, err);
    return text ? duration_parse(text, target, err) : -1;
}

int setting_period(const json_t *node, void *target, struct error *err)
{
    if (setting_duration(node, target, err) < 0)
        return -1;
    return *(int64_t *)target ? 0 : error_set(err, ERROR_INVALID, "must be at least 1s");
}

int setting_string(const json_t *node, void *target, struct error *err)
{
    const char *text = setting_scalar(node, err);
    if (!text)
        return -1;
    free(*(char **)target);
    *(char **)target = xstrdup(text);
    return 0;
}

int setting_strings(const json_t *node, void *target, struct error *err)
{
    const json_t *items = yaml_value(node);
    size_t count = json_is_array(items) ? json_array_size(items) : 1;
    for (size_t i = 0; i < count; i++) {
        const char *text =
            setting_scalar(json_is_array(items) ? json_array_get(items, i) : node, err);
        if (!text)
            return -1;
        strings_add(target, text);
    }
    return 0;
}

int setting_size(const json_t *node, void *target, struct error *err)
{
    const char *text = setting_scalar(node, err);
    struct size size;
    if (!text || size_parse(text, &size, err) < 0)
        return -1;
    *(int64_t *)target = size.mib;
    return 0;
}

int setting_command(const json_t *node, void *target, struct error *err)
{
    if (!json_is_array(yaml_value(node))) {
        strings_add(target, "/bin/sh");
        strings_add(target, "-c");
    }
    return setting_strings(node, target, err);
}
