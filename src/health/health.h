/* health.h - whether a card may be handed out, and if not, why. Pure: no I/O, clock or globals. */
#pragma once
#include "inventory/node.h"

enum card_use { CARD_USE_ALONE, CARD_USE_SHARED };

struct verdict {
    enum health health;
    char reason[256]; /* "" exactly when it is healthy */
    /* It has not answered in time, and no more is wrong. It is not offered, but a task that has
     * been given it already should not fail for that. */
    bool only_slow;
};

/* Judges the card or MIG slice with this UUID by the scan `node`, which may no longer list it. A
 * slice has its card's faults too. Nothing is remembered, so a card that recovers is healthy again.
 */
struct verdict health_judge(const struct node *node, const char *uuid, enum card_use use);
