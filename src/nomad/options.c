#include "nomad/options.h"

#include <msgpack.h>

#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"

#define AT(field) offsetof(struct options, field)

static const char *const grouping_names[] = {"pooled", "model"};

const char *grouping_name(enum grouping grouping)
{
    return grouping_names[grouping];
}

int grouping_parse(const char *text, enum grouping *grouping, struct error *err)
{
    int found = string_index(grouping_names, ARRAY_LEN(grouping_names), text);
    if (found < 0)
        return error_set(err, ERROR_INVALID, "'%.80s' is not pooled or model", text);
    *grouping = (enum grouping)found;
    return 0;
}

static const char *string_of(const json_t *value, struct error *err)
{
    if (!json_is_string(value))
        error_set(err, ERROR_INVALID, "expected a string");
    return json_string_value(value);
}

static int read_bool(const json_t *value, void *target, struct error *err)
{
    *(bool *)target = json_is_true(value);
    return json_is_boolean(value) ? 0 : error_set(err, ERROR_INVALID, "expected true or false");
}

static int read_ids(const json_t *value, void *target, struct error *err)
{
    if (!json_to_strings(value, target))
        return error_set(err, ERROR_INVALID, "expected a list of UUIDs");
    return 0;
}

/* An index or a bus id would match nothing, and the card would be stored as a whole one. */
static int read_shared_ids(const json_t *value, void *target, struct error *err)
{
    const struct strings *ids = target;
    if (read_ids(value, target, err) < 0)
        return -1;
    for (size_t i = 0; i < ids->count; i++) {
        if (!strchr(ids->items[i], '-'))
            return error_set(err, ERROR_INVALID, "'%.80s' is not a UUID", ids->items[i]);
    }
    return 0;
}

static int read_period(const json_t *value, void *target, struct error *err)
{
    const char *text = string_of(value, err);
    if (!text)
        return -1;
    int64_t period_ms = go_duration_ms(text);
    if (period_ms == UNKNOWN)
        return error_set(err, ERROR_INVALID, "'%.80s' is not a duration such as 500ms or 1m30s",
                         text);
    *(int64_t *)target = MAX(period_ms, PERIOD_MIN_MS);
    return 0;
}

static int read_grouping(const json_t *value, void *target, struct error *err)
{
    const char *text = string_of(value, err);
    return text ? grouping_parse(text, target, err) : -1;
}

static int read_share_count(const json_t *value, void *target, struct error *err)
{
    int64_t count = *(int64_t *)target = json_integer_value(value);
    if (count < 2 || count > SHARES_MAX)
        return error_set(err, ERROR_INVALID, "expected a whole number from 2 to %d", SHARES_MAX);
    return 0;
}

static int read_folder(const json_t *value, void *target, struct error *err)
{
    const char *text = string_of(value, err);
    if (!text)
        return -1;
    if (*text != '/')
        return error_set(err, ERROR_INVALID, "'%.80s' is not an absolute path", text);
    *(char **)target = json_to_bytes(value);
    return 0;
}

const struct option_key option_keys[] = {
    {"enabled", "bool", AT(enabled), read_bool},
    {"fingerprint_period", "string", AT(fingerprint_period_ms), read_period},
    {"grouping", "string", AT(grouping), read_grouping},
    {"ignored_gpu_ids", "list(string)", AT(ignored_ids), read_ids},
    {"publish_id_lists", "bool", AT(publish_id_lists), read_bool},
    {"shared_gpu_ids", "list(string)", AT(shared_ids), read_shared_ids},
    {"shares_per_gpu", "number", AT(shares_per_gpu), read_share_count},
    {"state_dir", "string", AT(state_folder), read_folder},
    {0},
};

static const struct option_key *find_key(const char *key, struct error *err)
{
    AUTO_TEXT struct text known = {0};
    for (const struct option_key *option = option_keys; option->key; option++) {
        if (string_equal(option->key, key))
            return option;
        text_separate(&known, ", ");
        text_add(&known, option->key);
    }
    error_set(err, ERROR_INVALID, "unknown key '%.80s'; the keys are %s", key, text_get(&known));
    return NULL;
}

static int read_all(json_t *values, struct options *options, struct error *err)
{
    if (!json_is_object(values))
        return error_set(err, ERROR_INVALID, "the config is not a map of keys to values");
    const char *key;
    json_t *value;
    json_object_foreach (values, key, value) {
        const struct option_key *option = find_key(key, err);
        if (!option)
            return -1;
        if (!json_is_null(value) && option->read(value, (char *)options + option->offset, err) < 0)
            return error_wrap(err, "%s", key);
    }
    for (size_t i = 0; i < options->shared_ids.count; i++) {
        if (strings_contain(&options->ignored_ids, options->shared_ids.items[i]))
            return error_set(err, ERROR_INVALID, "%s is in both shared_gpu_ids and ignored_gpu_ids",
                             options->shared_ids.items[i]);
    }
    return 0;
}

struct options *options_from_json(json_t *values, struct error *err)
{
    struct options *options = xcalloc(1, sizeof *options);
    *options =
        (struct options){.enabled = true, .fingerprint_period_ms = 60000, .shares_per_gpu = 2};
    if (read_all(values, options, err) == 0)
        return options;
    options_free(options);
    return NULL;
}

static char *copy_string(const msgpack_object *object)
{
    bool has_text = object->type == MSGPACK_OBJECT_STR && object->via.str.size;
    return has_text ? xstrndup(object->via.str.ptr, object->via.str.size) : xstrdup("");
}

/* msgpack-c bounds the depth. An unsupported type becomes a real, which every key rejects. */
static json_t *json_from_msgpack(const msgpack_object *object)
{
    AUTO_FREE char *text = copy_string(object);
    json_t *entries = NULL;
    switch (object->type) {
    case MSGPACK_OBJECT_NIL:
        return json_null();
    case MSGPACK_OBJECT_BOOLEAN:
        return json_boolean(object->via.boolean);
    case MSGPACK_OBJECT_POSITIVE_INTEGER:
        return json_integer((json_int_t)MIN(object->via.u64, INT64_MAX));
    case MSGPACK_OBJECT_STR:
        return json_from_bytes(text);
    case MSGPACK_OBJECT_ARRAY:
        entries = json_array();
        for (size_t i = 0; i < object->via.array.size; i++)
            json_array_append_new(entries, json_from_msgpack(&object->via.array.ptr[i]));
        return entries;
    case MSGPACK_OBJECT_MAP:
        entries = json_object();
        for (size_t i = 0; i < object->via.map.size; i++) {
            const msgpack_object_kv *pair = &object->via.map.ptr[i];
            AUTO_FREE char *key = copy_string(&pair->key);
            json_object_set_new_nocheck(entries, key, json_from_msgpack(&pair->val));
        }
        return entries;
    default:
        return json_real(0.5);
    }
}

struct options *options_from_msgpack(const void *bytes, size_t length, struct error *err)
{
    AUTO(msgpack_unpacked_destroy) msgpack_unpacked unpacked = {0};
    size_t used = 0;
    if (length && (msgpack_unpack_next(&unpacked, bytes, length, &used) != MSGPACK_UNPACK_SUCCESS ||
                   used != length)) {
        error_set(err, ERROR_INVALID, "the config is not valid MessagePack");
        return NULL;
    }
    AUTO_JSON json_t *values = length ? json_from_msgpack(&unpacked.data) : json_object();
    return options_from_json(values, err);
}

int options_assign(json_t *values, const char *key, const char *text, struct error *err)
{
    const struct option_key *option = find_key(key, err);
    if (!option)
        return -1;
    AUTO_STRINGS struct strings items = {0};
    json_t *value = NULL;
    if (string_starts(option->type, "list")) {
        if (*text)
            strings_split(&items, text, ',');
        value = json_from_strings(&items);
    } else if (!string_equal(option->type, "string")) {
        value = json_loads(text, JSON_DECODE_ANY, NULL);
    }
    return json_object_set_new(values, key, value ? value : json_from_bytes(text));
}

void options_free(struct options *options)
{
    if (!options)
        return;
    strings_clear(&options->ignored_ids);
    strings_clear(&options->shared_ids);
    free(options->state_folder);
    free(options);
}
