#include "cap/array_size.h"

#include <stdbool.h>

#include "base/macros.h"

/* Four channels of 32 bits: nothing is wider. */
#define UNKNOWN_FORMAT_BITS 128

/* Up to here the descriptor gives the number of channels, and the table the bits of one. */
#define LAST_PLAIN_FORMAT 0x20

/* The bits of an element, by CUarray_format. */
// clang-format off
static const unsigned char format_bits[] = {
    [0x01] = 8, 16, 32, [0x08] = 8, 16, 32, [0x10] = 16, [0x20] = 32,
    /* Packed, semi-planar and planar. */
    [0x50] = 32, 16, 32, 12, 24, 16, 32, 24, 48, 12, 24, 16, 32, 24, 48,
    /* Block-compressed. */
    [0x91] = 4, 4, 8, 8, 8, 8, 4, 4, 8, 8, 8, 8, 8, 8,
    /* Video. */
    [0x9f] = 24, [0xa1] = 24, 16, 32, 32, 16, 32, 32, 32, 32, [0xb0] = 12, 64, 24, 48, 24, 48,
    /* Normalised integers, unsigned and then signed. */
    [0xc0] = 8, 16, 32, 16, 32, 64, 8, 16, 32, 16, 32, 64,
};
// clang-format on

static uint64_t element_bits(const struct cuda_shape *shape)
{
    uint64_t bits = shape->format < ARRAY_LEN(format_bits) ? format_bits[shape->format] : 0;
    if (!bits)
        return UNKNOWN_FORMAT_BITS;
    return shape->format <= LAST_PLAIN_FORMAT ? bits * shape->channels : bits;
}

uint64_t array_bytes(const struct cuda_shape *shape, unsigned levels)
{
    if (shape->flags & (CUDA_ARRAY3D_SPARSE | CUDA_ARRAY3D_DEFERRED_MAPPING))
        return 0;
    /* Layers and a cube's faces are counted by the depth, and no level has fewer. */
    bool layered = shape->flags & (CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP);
    uint64_t width = shape->width, height = MAX(shape->height, 1), depth = MAX(shape->depth, 1);
    uint64_t bits = element_bits(shape), total = 0;
    for (unsigned level = 0; level < MAX(levels, 1); level++) {
        uint64_t level_bits = bytes_times(bytes_times(width, height), bytes_times(depth, bits));
        if (level_bits > UINT64_MAX - 7)
            return UINT64_MAX;
        total += (level_bits + 7) / 8;
        if (width <= 1 && height == 1 && (layered || depth == 1))
            break;
        width = MAX(width / 2, 1);
        height = MAX(height / 2, 1);
        depth = layered ? depth : MAX(depth / 2, 1);
    }
    return total;
}
