/* holders.h - which jobs hold which cards, for reports. */
#pragma once
#include "base/json.h"
#include "inventory/node.h"
#include "job/id.h"
#include "request/grant.h"

/* Zero is none. The grants are borrowed. */
struct holders {
    struct holder {
        struct job_id id;
        struct label user;
        const struct grant *grant;
        int64_t deadline_ms; /* when its time limit ends it, or UNKNOWN */

    } * items;
    size_t count;
};

void holders_clear(struct holders *holders);
#define AUTO_HOLDERS AUTO(holders_clear)

/* Those on one card: a list of {"id", "user", "uuid", "share_mib"}. */
json_t *holders_to_json(const struct holders *holders, const char *host, const struct gpu *gpu);

/* How many of the node's cards they have any part of. Sets *jobs to how many are on the node. */
int64_t holders_count_cards(const struct holders *holders, const struct node *node, int64_t *jobs);
