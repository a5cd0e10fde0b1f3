#include "base/json.h"

#include <stdio.h>
#include <time.h>

#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"

#define STRAY_BYTE_BASE 0x10fe00U

static bool is_stray_byte(uint32_t character)
{
    return character >= STRAY_BYTE_BASE + 0x80 && character <= STRAY_BYTE_BASE + 0xff;
}

json_t *json_from_bytes(const char *bytes)
{
    if (!bytes)
        return json_null();
    AUTO_TEXT struct text text = {0};
    const char *copied = bytes;
    while (*bytes) {
        uint32_t character = 0;
        size_t length = utf8_decode(bytes, &character);
        if (length && !is_stray_byte(character)) {
            bytes += length;
            continue;
        }
        unsigned byte = (unsigned char)*bytes;
        text_add_bytes(&text, copied, (size_t)(bytes - copied));
        text_addf(&text, "\xf4\x8f%c%c", 0xb8 | byte >> 6, 0x80 | (byte & 0x3f));
        copied = ++bytes;
    }
    if (!text.length)
        return json_string_nocheck(copied);
    text_add(&text, copied);
    return json_string_nocheck(text_get(&text));
}

char *json_to_bytes(const json_t *value)
{
    char *bytes = xstrdup(json_string_value(value));
    if (!bytes)
        return NULL;
    char *out = bytes;
    for (const char *in = bytes; *in;) {
        uint32_t character = 0;
        if (utf8_decode(in, &character) == 4 && is_stray_byte(character)) {
            *out++ = (char)(character - STRAY_BYTE_BASE);
            in += 4;
        } else {
            *out++ = *in++;
        }
    }
    *out = '\0';
    return bytes;
}

json_t *json_from_strings(const struct strings *list)
{
    json_t *array = json_array();
    for (size_t i = 0; i < list->count; i++)
        json_array_append_new(array, json_from_bytes(list->items[i]));
    return array;
}

bool json_to_strings(const json_t *array, struct strings *list)
{
    for (size_t i = 0; i < json_array_size(array); i++) {
        AUTO_FREE char *item = json_to_bytes(json_array_get(array, i));
        if (!item)
            return false;
        strings_add(list, item);
    }
    return !array || json_is_array(array);
}

json_t *json_known(int64_t number)
{
    return number == UNKNOWN ? json_null() : json_integer(number);
}

json_t *json_nonempty(const char *bytes)
{
    return json_from_bytes(bytes && *bytes ? bytes : NULL);
}

json_t *json_time(int64_t time_ms)
{
    char text[32];
    time_t seconds = time_ms / 1000;
    struct tm parts;
    if (time_ms == UNKNOWN || !gmtime_r(&seconds, &parts))
        return json_null();
    size_t length = strftime(text, sizeof text, "%FT%T", &parts);
    snprintf(text + length, sizeof text - length, ".%03dZ", (int)(time_ms % 1000));
    return json_string(text);
}

const char *json_get_string(const json_t *object, const char *key, const char *fallback)
{
    const char *string = json_string_value(json_object_get(object, key));
    return string ? string : fallback;
}

int64_t json_get_integer(const json_t *object, const char *key, int64_t fallback)
{
    const json_t *member = json_object_get(object, key);
    return json_is_integer(member) ? json_integer_value(member) : fallback;
}

bool json_get_bool(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}

char *json_get_bytes(const json_t *object, const char *key)
{
    return json_to_bytes(json_object_get(object, key));
}

void json_copy_bytes(char *target, size_t size, const json_t *object, const char *key)
{
    AUTO_FREE char *bytes = json_get_bytes(object, key);
    string_copy(target, size, bytes ? bytes : "");
}

int json_check_size(const char *text, size_t length, struct error *err)
{
    if (length <= JSON_MAX_VALUES)
        return 0;
    /* Each value but the outermost follows a comma or opens its container. */
    size_t values = 1;
    bool in_string = false;
    for (size_t i = 0; i < length; i++) {
        if (text[i] == '"')
            in_string = !in_string;
        else if (in_string)
            i += text[i] == '\\';
        else
            values += text[i] == ',' || text[i] == '[' || text[i] == '{';
    }
    if (values > JSON_MAX_VALUES)
        return error_set(err, ERROR_INVALID, "more than the limit of %d JSON values",
                         JSON_MAX_VALUES);
    return 0;
}

char *json_compact(const json_t *value)
{
    char *text = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY);
    return text ? text : xstrdup("null");
}
