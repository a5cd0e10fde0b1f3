/* xid.h - what the number in one of NVIDIA's Xid events says about the card. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

/* False for a fault of the program, and for a mere notice. A number that we do not know counts
 * against the card. */
bool xid_blames_card(int64_t xid);

/* A few words, for any Xid that blames the card. */
const char *xid_meaning(int64_t xid);
