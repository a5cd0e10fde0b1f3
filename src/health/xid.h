/* xid.h - what the number in one of NVIDIA's Xid events says about the card. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

enum xid_kind {
    XID_HARMLESS,  /* an application's fault, or a notice */
    XID_AMBIGUOUS, /* the number does not say; the driver's recovery action does */
    XID_FATAL,     /* the card can no longer compute */
};

/* An unknown Xid is fatal. */
enum xid_kind xid_kind(int64_t xid);

/* A few words, for any Xid that is not harmless. */
const char *xid_meaning(int64_t xid);
