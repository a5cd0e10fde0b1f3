#include "inventory/meters.h"

#include <stddef.h>

struct meters meters_unknown(void)
{
    union {
        struct meters meters;
        int64_t each[sizeof(struct meters) / sizeof(int64_t)];
    } all;
    for (size_t i = 0; i < ARRAY_LEN(all.each); i++)
        all.each[i] = UNKNOWN;
    return all.meters;
}
