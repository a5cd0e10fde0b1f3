#include "request/request_json.h"

#include "base/alloc.h"
#include "base/text.h"

static const char *const arrangements[] = {"anywhere", "one_host", "distinct_hosts"};

static void put_number(json_t *object, const char *key, int64_t number)
{
    if (number)
        json_object_set_new(object, key, json_integer(number));
}

static void put_switch(json_t *object, const char *key, bool on)
{
    if (on)
        json_object_set_new(object, key, json_true());
}

static void put_string(json_t *object, const char *key, const char *string)
{
    if (string)
        json_object_set_new(object, key, json_from_bytes(string));
}

static void put_item(json_t *object, const char *key, json_t *item)
{
    if (!json_object_get(object, key))
        json_object_set_new(object, key, json_array());
    json_array_append_new(json_object_get(object, key), item);
}

static json_t *group_to_json(const struct task_group *group)
{
    const struct card_needs *cards = &group->cards;
    json_t *json = json_object();
    put_number(json, "count", group->count);
    put_string(json, "arrangement", arrangements[group->arrangement]);
    if (group->hosts.count)
        json_object_set_new(json, "hosts", json_from_strings(&group->hosts));
    put_switch(json, "continues", group->continues);
    put_number(json, "gpus", group->gpus);
    put_number(json, "cpu_milli", group->cpu_milli);
    put_number(json, "ram_mib", group->ram_mib);
    put_number(json, "vram_mib", cards->vram.mib);
    put_switch(json, "vram_in_gib", cards->vram.in_gib);
    put_number(json, "share_mib", cards->share.mib);
    put_switch(json, "share_in_gib", cards->share.in_gib);
    put_number(json, "memory_milli", cards->memory_milli);
    put_number(json, "compute_milli", cards->compute_milli);
    put_string(json, "mig_profile", cards->mig_profile);
    put_string(json, "vendor", cards->vendor);
    put_switch(json, "same_model", cards->same_model);
    put_switch(json, "nvlink", cards->nvlink);
    for (size_t i = 0; i < cards->models.count; i++)
        put_item(json, "models", json_from_bytes(cards->models.items[i]));
    for (size_t i = 0; i < cards->pins.count; i++)
        put_item(json, "pins", json_from_bytes(cards->pins.items[i]));
    for (size_t i = 0; i < cards->constraint_count; i++)
        put_item(json, "where", json_from_bytes(constraint_text(cards->constraints[i])));
    for (size_t i = 0; i < cards->affinity_count; i++)
        put_item(json, "prefer",
                 json_pack("[oi]",
                           json_from_bytes(constraint_text(cards->affinities[i].constraint)),
                           cards->affinities[i].weight));
    return json;
}

json_t *request_to_json(const struct request *request)
{
    json_t *json = json_object();
    for (size_t i = 0; i < request->group_count; i++)
        put_item(json, "groups", group_to_json(&request->groups[i]));
    put_string(json, "mode", compute_mode_name(request->mode));
    put_number(json, "max_tenants", request->max_tenants);
    put_switch(json, "ignore_outsiders", request->ignore_outsiders);
    put_string(json, "policy", request->policy ? policy_name(request->policy) : NULL);
    put_number(json, "time_limit_s", request->time_limit_s);
    if (request->masked)
        json_object_set_new(json, "mask", json_from_strings(&request->mask));
    if (request->refusals.count)
        json_object_set_new(json, "refusals", json_from_strings(&request->refusals));
    return json;
}

/* Takes members from one object, and remembers the first that is wrong. */
struct reader {
    const json_t *object;
    size_t taken;
    const char *bad_key;
};

static const json_t *take(struct reader *reader, const char *key, json_type type)
{
    const json_t *member = json_object_get(reader->object, key);
    if (!member)
        return NULL;
    reader->taken++;
    if (json_typeof(member) == type)
        return member;
    reader->bad_key = key;
    return NULL;
}

static int64_t take_number(struct reader *reader, const char *key, int64_t max)
{
    int64_t number = json_integer_value(take(reader, key, JSON_INTEGER));
    if (number < 0 || number > max)
        reader->bad_key = key;
    return number;
}

static bool take_switch(struct reader *reader, const char *key)
{
    return take(reader, key, JSON_TRUE) != NULL;
}

static bool take_strings(struct reader *reader, const char *key, struct strings *list)
{
    const json_t *array = take(reader, key, JSON_ARRAY);
    if (json_array_size(array) > NODE_MAX_GPUS * 16 || !json_to_strings(array, list))
        reader->bad_key = key;
    return array != NULL;
}

static int finish(const struct reader *reader, struct error *err)
{
    if (reader->bad_key)
        return error_set(err, ERROR_INVALID, "the request has a bad '%s'", reader->bad_key);
    if (!json_is_object(reader->object) || reader->taken != json_object_size(reader->object))
        return error_set(err, ERROR_INVALID,
                         "the request asks for something that gpulot " GPULOT_VERSION
                         " does not know; after an upgrade, run 'gpulot daemon stop'");
    return 0;
}

static struct constraint *constraint_from_json(const json_t *json, struct error *err)
{
    AUTO_FREE char *text = json_to_bytes(json);
    return constraint_parse(text ? text : "", err);
}

static int take_constraints(struct reader *reader, struct card_needs *cards, struct error *err)
{
    const json_t *where = take(reader, "where", JSON_ARRAY);
    const json_t *prefer = take(reader, "prefer", JSON_ARRAY);
    if (json_array_size(where) + json_array_size(prefer) > REQUEST_MAX_CONSTRAINTS)
        return error_set(err, ERROR_INVALID, "the request has too many constraints");
    for (size_t i = 0; i < json_array_size(where); i++) {
        struct constraint *constraint = constraint_from_json(json_array_get(where, i), err);
        if (!constraint)
            return -1;
        *ARRAY_PUSH(cards->constraints, cards->constraint_count) = constraint;
    }
    for (size_t i = 0; i < json_array_size(prefer); i++) {
        const json_t *pair = json_array_get(prefer, i);
        int64_t weight = json_integer_value(json_array_get(pair, 1));
        if (weight == 0 || weight < -100 || weight > 100)
            reader->bad_key = "prefer";
        struct constraint *constraint = constraint_from_json(json_array_get(pair, 0), err);
        if (!constraint)
            return -1;
        *ARRAY_PUSH(cards->affinities, cards->affinity_count) =
            (struct affinity){constraint, (int)weight};
    }
    return 0;
}

static int group_from_json(const json_t *json, struct task_group *group, struct error *err)
{
    struct reader reader = {.object = json};
    struct card_needs *cards = &group->cards;
    group->count = (int)take_number(&reader, "count", REQUEST_MAX_TASKS);
    if (group->count == 0)
        reader.bad_key = "count";
    const char *name = json_string_value(take(&reader, "arrangement", JSON_STRING));
    int arrangement = string_index(arrangements, ARRAY_LEN(arrangements), name ? name : "");
    if (arrangement < 0)
        reader.bad_key = "arrangement";
    group->arrangement = (enum arrangement)arrangement;
    take_strings(&reader, "hosts", &group->hosts);
    group->continues = take_switch(&reader, "continues");
    group->gpus = (int)take_number(&reader, "gpus", NODE_MAX_GPUS);
    group->cpu_milli = take_number(&reader, "cpu_milli", REQUEST_MAX_CPUS * INT64_C(1000));
    group->ram_mib = take_number(&reader, "ram_mib", SIZE_MAX_MIB);
    cards->vram.mib = take_number(&reader, "vram_mib", SIZE_MAX_MIB);
    cards->vram.in_gib = take_switch(&reader, "vram_in_gib");
    cards->share.mib = take_number(&reader, "share_mib", SIZE_MAX_MIB);
    cards->share.in_gib = take_switch(&reader, "share_in_gib");
    cards->memory_milli = (int)take_number(&reader, "memory_milli", WHOLE_MILLI);
    cards->compute_milli = (int)take_number(&reader, "compute_milli", WHOLE_MILLI);
    cards->mig_profile = json_to_bytes(take(&reader, "mig_profile", JSON_STRING));
    cards->vendor = json_to_bytes(take(&reader, "vendor", JSON_STRING));
    cards->same_model = take_switch(&reader, "same_model");
    cards->nvlink = take_switch(&reader, "nvlink");
    take_strings(&reader, "models", &cards->models);
    take_strings(&reader, "pins", &cards->pins);
    return take_constraints(&reader, cards, err) < 0 ? -1 : finish(&reader, err);
}

struct request *request_from_json(const json_t *json, struct error *err)
{
    AUTO_REQUEST struct request *request = xcalloc(1, sizeof *request);
    struct reader reader = {.object = json};
    const json_t *groups = take(&reader, "groups", JSON_ARRAY);
    for (size_t i = 0; i < json_array_size(groups) && i <= REQUEST_MAX_GROUPS; i++) {
        if (group_from_json(json_array_get(groups, i), request_add_group(request), err) < 0 ||
            request_check_constraints(request, err) < 0)
            return NULL;
    }
    const char *mode = json_string_value(take(&reader, "mode", JSON_STRING));
    request->mode = mode ? compute_mode_from_name(mode) : COMPUTE_MODE_UNKNOWN;
    if (mode && request->mode != COMPUTE_MODE_DEFAULT &&
        request->mode != COMPUTE_MODE_EXCLUSIVE_PROCESS)
        reader.bad_key = "mode";
    const char *policy = json_string_value(take(&reader, "policy", JSON_STRING));
    if (policy && policy_parse(policy, &request->policy, NULL) < 0)
        reader.bad_key = "policy";
    request->max_tenants = (int)take_number(&reader, "max_tenants", WHOLE_MILLI);
    request->ignore_outsiders = take_switch(&reader, "ignore_outsiders");
    request->time_limit_s = take_number(&reader, "time_limit_s", DURATION_MAX_S);
    request->masked = take_strings(&reader, "mask", &request->mask);
    take_strings(&reader, "refusals", &request->refusals);
    if (finish(&reader, err) < 0 || request_check(request, err) < 0)
        return NULL;
    return TAKE(request);
}
