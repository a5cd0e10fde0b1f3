/* shares.h - the `shares` section of gpulot.yaml. */
#pragma once
#include "config/setting.h"

/* Each level includes the levels before it. */
enum share_level {
    SHARE_WARN, /* an overrun is reported */
    SHARE_STOP, /* the job is ended */
    SHARE_CAP,  /* its allocations are refused */
};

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

const char *share_level_name(enum share_level level);
MUST_USE int share_level_parse(const char *text, enum share_level *level, struct error *err);
