#include "cap/array_size.h"

#include <stdbool.h>

#include "base/macros.h"

/* Four channels of 32 bits: nothing is wider. */
#define UNKNOWN_FORMAT_BITS 128

/* Runs of CUarray_format. The first formats leave the number of channels to the descriptor. */
static const struct {
    unsigned char first, last, bits;
    bool per_channel;
} formats[] = {
    {0x01, 0x01, 8, true},
    {0x02, 0x02, 16, true},
    {0x03, 0x03, 32, true},
    {0x08, 0x08, 8, true},
    {0x09, 0x09, 16, true},
    {0x0a, 0x0a, 32, true},
    {0x10, 0x10, 16, true},
    {0x20, 0x20, 32, true},
    {0x50, 0x50, 32, false},
    /* Block-compressed. */
    {0x91, 0x92, 4, false},
    {0x93, 0x96, 8, false},
    {0x97, 0x98, 4, false},
    {0x99, 0x9e, 8, false},
    /* Video. */
    {0x9f, 0xa1, 24, false},
    {0xa2, 0xa2, 16, false},
    {0xa3, 0xa4, 32, false},
    {0xa5, 0xa5, 16, false},
    {0xa6, 0xa9, 32, false},
    {0xb0, 0xb0, 12, false},
    {0xb1, 0xb1, 64, false},
    {0xb2, 0xb2, 24, false},
    {0xb3, 0xb3, 48, false},
    {0xb4, 0xb4, 24, false},
    {0xb5, 0xb5, 48, false},
    /* Normalised integers, unsigned and then signed. */
    {0xc0, 0xc0, 8, false},
    {0xc1, 0xc1, 16, false},
    {0xc2, 0xc2, 32, false},
    {0xc3, 0xc3, 16, false},
    {0xc4, 0xc4, 32, false},
    {0xc5, 0xc5, 64, false},
    {0xc6, 0xc6, 8, false},
    {0xc7, 0xc7, 16, false},
    {0xc8, 0xc8, 32, false},
    {0xc9, 0xc9, 16, false},
    {0xca, 0xca, 32, false},
    {0xcb, 0xcb, 64, false},
};

static uint64_t element_bits(const struct cuda_shape *shape)
{
    for (size_t i = 0; i < ARRAY_LEN(formats); i++) {
        if (formats[i].first <= shape->format && shape->format <= formats[i].last)
            return (uint64_t)formats[i].bits * (formats[i].per_channel ? shape->channels : 1);
    }
    return UNKNOWN_FORMAT_BITS;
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
