#include "config/shares.h"

#include "base/text.h"

static const char *const level_names[] = {"warn", "stop", "cap"};

const char *share_level_name(enum share_level level)
{
    return level_names[level];
}

int share_level_parse(const char *text, enum share_level *level, struct error *err)
{
    int found = string_index(level_names, ARRAY_LEN(level_names), text);
    if (found < 0)
        return error_set(err, ERROR_INVALID, "'%.80s' is not warn, stop or cap", text);
    *level = (enum share_level)found;
    return 0;
}

static int read_level(const json_t *node, void *target, struct error *err)
{
    const char *text = setting_scalar(node, err);
    return text ? share_level_parse(text, target, err) : -1;
}

const struct setting shares_settings[] = {
    {"enforce", offsetof(struct shares_config, level), .read = read_level},
    {"grace", offsetof(struct shares_config, grace_s), .read = setting_duration},
    {0},
};
