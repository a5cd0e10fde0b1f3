#include "sim/fields.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"

int value_reject(const json_t *value, const char *wanted, struct error *err)
{
    AUTO_FREE char *found = json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    char shown[64];
    STRING_COPY(shown, found ? found : "");
    return error_set(err, ERROR_INVALID, "expected %s, but found %s", wanted, shown);
}

int value_to_integer(const json_t *value, int64_t max, int64_t *integer, struct error *err)
{
    double number = json_number_value(value);
    if (!json_is_number(value) || number < 0 || number > (double)max ||
        number != (double)(int64_t)number) {
        AUTO_FREE char *wanted = xasprintf("a whole number from 0 to %" PRId64, max);
        return value_reject(value, wanted, err);
    }
    *integer = (int64_t)number;
    return 0;
}

static int read_string(const json_t *value, char *string, size_t size, struct error *err)
{
    const char *text = json_is_null(value) ? "" : json_string_value(value);
    if (!text)
        return value_reject(value, "a string", err);
    if (strlen(text) >= size)
        return error_set(err, ERROR_INVALID, "longer than the limit of %zu bytes", size - 1);
    string_copy(string, size, text);
    return 0;
}

static int read_field(const struct field *field, const json_t *value, void *target,
                      struct error *err)
{
    void *name = (char *)target + field->offset;
    switch (field->type) {
    case FIELD_INTEGER:
        *(int64_t *)name = UNKNOWN;
        return json_is_null(value) ? 0 : value_to_integer(value, field->limit, name, err);
    case FIELD_STRING:
        return read_string(value, name, (size_t)field->limit, err);
    case FIELD_BOOL:
        *(bool *)name = json_is_true(value);
        return json_is_boolean(value) ? 0 : value_reject(value, "true or false", err);
    default:
        return field->read(target, value, err);
    }
}

static int check_key(const char *key, const struct field *fields, size_t count, struct error *err)
{
    AUTO_TEXT struct text known = {0};
    for (size_t i = 0; i < count; i++) {
        if (string_equal(key, fields[i].key))
            return 0;
        text_separate(&known, ", ");
        text_add(&known, fields[i].key);
    }
    if (string_equal(key, "description"))
        return 0;
    return error_set(err, ERROR_INVALID, "unknown key \"%.60s\"; the keys are %s", key,
                     text_get(&known));
}

static bool is_blank(const json_t *value)
{
    return !value || json_is_null(value) || (json_is_string(value) && !json_string_length(value));
}

int fields_read(const json_t *object, const struct field *fields, size_t count, void *target,
                struct error *err)
{
    if (!json_is_object(object))
        return value_reject(object, "an object", err);
    const char *key = NULL;
    const json_t *value = NULL;
    json_object_foreach ((json_t *)object, key, value) {
        if (check_key(key, fields, count, err) < 0)
            return -1;
    }
    for (const struct field *field = fields; field < fields + count; field++) {
        value = json_object_get(object, field->key);
        if (field->required && is_blank(value))
            return error_set(err, ERROR_INVALID, "\"%s\" is missing", field->key);
        if (value && read_field(field, value, target, err) < 0)
            return error_wrap(err, "%s", field->key);
    }
    return 0;
}
