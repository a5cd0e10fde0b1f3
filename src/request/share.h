/* share.h - how strictly a job is held to its share of a card. */
#pragma once
#include "base/error.h"

/* Each level does all that the one before it does. */
enum share_level {
    SHARE_WARN, /* an overrun is named */
    SHARE_STOP, /* the job is ended */
    SHARE_CAP,  /* its allocations are refused */
};

const char *share_level_name(enum share_level level);
MUST_USE int share_level_parse(const char *text, enum share_level *level, struct error *err);
