/* xid.h - what the number in one of NVIDIA's Xid events says about the card. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

/* False for an application's fault, and for a notice. An unknown Xid blames the card. */
bool xid_blames_card(int64_t xid);

/* A few words, for any Xid that blames the card. */
const char *xid_meaning(int64_t xid);
