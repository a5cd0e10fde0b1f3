#include "config/shares.h"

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
