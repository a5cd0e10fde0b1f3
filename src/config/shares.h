/* shares.h - the `shares` section of gpulot.yaml. */
#pragma once
#include "config/setting.h"
#include "request/share.h"

struct shares_config {
    enum share_level level;
    int64_t grace_s; /* for how long a job may be over its share before it is ended */
};
#define SHARES_CONFIG_DEFAULTS             \
    {                                      \
        .level = SHARE_WARN, .grace_s = 30 \
    }

/* Reads into a shares_config. */
extern const struct setting shares_settings[];
