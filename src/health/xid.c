#include "health/xid.h"

#include <stddef.h>

#include "base/macros.h"

/* docs/health.md has these lists too. NVIDIA's catalogue marks each harmless Xid "restart the
 * application" or "ignore", except 109, which NVIDIA's device plugin treats as an application's. */
static const int harmless[] = {8, 11, 13, 25, 31, 32, 43, 45, 63, 68, 69, 92, 94, 109, 121};

bool xid_blames_card(int64_t xid)
{
    for (size_t i = 0; i < ARRAY_LEN(harmless); i++) {
        if (harmless[i] == xid)
            return false;
    }
    return true;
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
        return "the driver asks for a reset or a reboot";
    default:
        return "not known to be harmless";
    }
}
