#include "inventory/meters.h"

#include <string.h>

struct meters meters_unknown(void)
{
    _Static_assert(UNKNOWN == -1, "every byte of UNKNOWN must be 0xff");
    struct meters meters;
    memset(&meters, 0xff, sizeof meters);
    return meters;
}
