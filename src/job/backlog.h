/* backlog.h - how much waits in a queue, for the metrics. */
#pragma once
#include "base/units.h"

struct backlog {
    struct user_backlog {
        struct label user;
        int64_t waiting;
    } * users;
    size_t user_count;
    int64_t oldest_ms; /* when the oldest job that waits only for room was submitted, or UNKNOWN */
};

/* Accepts NULL. */
void backlog_free(struct backlog *backlog);
bool backlog_equal(const struct backlog *a, const struct backlog *b);
