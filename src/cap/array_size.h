/* array_size.h - how much memory an array takes. The driver does not say. Pure. */
#pragma once
#include "cap/abi.h"

/* The product, or UINT64_MAX if that is less. */
static inline uint64_t bytes_times(uint64_t a, uint64_t b)
{
    uint64_t product;
    return __builtin_mul_overflow(a, b, &product) ? UINT64_MAX : product;
}

/* The size of the elements at `levels` mipmap levels, without the driver's padding; at most
 * UINT64_MAX. 0 for an array that has no memory until some is mapped into it. */
uint64_t array_bytes(const struct cuda_shape *shape, unsigned levels);
