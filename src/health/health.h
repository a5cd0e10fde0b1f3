/* health.h - whether a card may be handed out, and if not, why. Pure: no I/O, clock or globals. */
#pragma once
#include "inventory/node.h"

enum card_use { CARD_USE_ALONE, CARD_USE_SHARED };

struct verdict {
    enum health health;
    char reason[256]; /* "" exactly when it is healthy */
};

/* Judges the card or MIG slice with this UUID by the reading `node`, which need not list it any
 * more. A slice shares its card's fate. The verdict follows the card, so one that answers well
 * again is healthy again. */
struct verdict health_judge(const struct node *node, const char *uuid, enum card_use use);
