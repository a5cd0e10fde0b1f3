#include "health/xid.h"

#include <stddef.h>

#include "base/macros.h"

/* By the first action in NVIDIA's catalogue of Xids, as of October 2025. docs/health.md has the
 * same lists. */
static const struct {
    int first, last;
    enum xid_kind kind;
} ranges[] = {
    /* clang-format off */
    /* "Restart the application" */
    {8, 8, XID_HARMLESS}, {11, 11, XID_HARMLESS}, {13, 13, XID_HARMLESS}, {25, 25, XID_HARMLESS},
    {31, 32, XID_HARMLESS}, {39, 41, XID_HARMLESS}, {60, 60, XID_HARMLESS}, {68, 72, XID_HARMLESS},
    {75, 77, XID_HARMLESS}, {80, 80, XID_HARMLESS}, {82, 86, XID_HARMLESS}, {88, 89, XID_HARMLESS},
    {94, 94, XID_HARMLESS}, {96, 105, XID_HARMLESS}, {126, 135, XID_HARMLESS},
    {139, 139, XID_HARMLESS},
    /* "Ignore" */
    {14, 14, XID_HARMLESS}, {37, 38, XID_HARMLESS}, {43, 44, XID_HARMLESS}, {63, 63, XID_HARMLESS},
    {66, 67, XID_HARMLESS}, {92, 93, XID_HARMLESS}, {106, 108, XID_HARMLESS},
    {121, 121, XID_HARMLESS}, {137, 137, XID_HARMLESS}, {141, 141, XID_HARMLESS},
    {152, 153, XID_HARMLESS}, {157, 157, XID_HARMLESS}, {160, 161, XID_HARMLESS},
    /* 45 only follows another. NVIDIA's device plugin takes 109 for the application's. */
    {45, 45, XID_HARMLESS}, {109, 109, XID_HARMLESS},
    /* NVLink errors whose details decide, a change of recovery action, and power smoothing */
    {144, 150, XID_AMBIGUOUS}, {154, 154, XID_AMBIGUOUS}, {162, 165, XID_AMBIGUOUS},
    /* clang-format on */
};

enum xid_kind xid_kind(int64_t xid)
{
    for (size_t i = 0; i < ARRAY_LEN(ranges); i++) {
        if (xid >= ranges[i].first && xid <= ranges[i].last)
            return ranges[i].kind;
    }
    return XID_FATAL;
}

const char *xid_meaning(int64_t xid)
{
    switch (xid) {
    case 48:
        return "a double-bit memory error";
    case 62:
        return "its firmware halted";
    case 64:
        return "a memory row could not be remapped";
    case 74:
    case 144:
    case 145:
    case 146:
    case 147:
    case 148:
    case 149:
    case 150:
        return "an NVLink error";
    case 79:
        return "it fell off the bus";
    case 95:
        return "a memory error that was not contained";
    case 110:
        return "a security fault";
    case 119:
    case 120:
        return "its system processor failed";
    case 140:
        return "an unrecovered memory error";
    case 143:
        return "it failed to initialise";
    case 154:
        return "the driver has changed its advice on recovery";
    default:
        return "not known to be harmless";
    }
}
