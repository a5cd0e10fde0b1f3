/* Arrays. A null descriptor is charged nothing, and left for the driver to refuse. */
#include "cap/array_size.h"
#include "cap/hooks/allocation.h"

#define SHAPE_OF(shape, ...)                             \
    (&(struct cuda_shape){.width = (shape)->width,       \
                          .height = (shape)->height,     \
                          .format = (shape)->format,     \
                          .channels = (shape)->channels, \
                          __VA_ARGS__})

static int begin(const struct cuda_shape *shape, unsigned levels, struct allocation **allocation)
{
    return allocation_begin_here(ALLOCATION_ARRAY, shape ? array_bytes(shape, levels) : 0,
                                 allocation);
}

static int settle(struct allocation *allocation, int status, struct cuda_array *const *array)
{
    return allocation_settle(allocation, status, status ? 0 : (uintptr_t)*array);
}

int cuArrayCreate(struct cuda_array **array, const struct cuda_shape_2d_v1 *shape)
{
    struct allocation *allocation;
    int status = begin(shape ? SHAPE_OF(shape) : NULL, 1, &allocation);
    return status ? status : settle(allocation, REAL(cuArrayCreate, array, shape), array);
}

int cuArrayCreate_v2(struct cuda_array **array, const struct cuda_shape_2d *shape)
{
    struct allocation *allocation;
    int status = begin(shape ? SHAPE_OF(shape) : NULL, 1, &allocation);
    return status ? status : settle(allocation, REAL(cuArrayCreate_v2, array, shape), array);
}

int cuArray3DCreate(struct cuda_array **array, const struct cuda_shape_v1 *shape)
{
    struct allocation *allocation;
    int status = begin(shape ? SHAPE_OF(shape, .depth = shape->depth, .flags = shape->flags) : NULL,
                       1, &allocation);
    return status ? status : settle(allocation, REAL(cuArray3DCreate, array, shape), array);
}

int cuArray3DCreate_v2(struct cuda_array **array, const struct cuda_shape *shape)
{
    struct allocation *allocation;
    int status = begin(shape, 1, &allocation);
    return status ? status : settle(allocation, REAL(cuArray3DCreate_v2, array, shape), array);
}

int cuMipmappedArrayCreate(struct cuda_array **array, const struct cuda_shape *shape,
                           unsigned levels)
{
    struct allocation *allocation;
    int status = begin(shape, levels, &allocation);
    return status ? status
                  : settle(allocation, REAL(cuMipmappedArrayCreate, array, shape, levels), array);
}

int cuArrayDestroy(struct cuda_array *array)
{
    struct allocation *allocation = allocation_take(ALLOCATION_ARRAY, (uintptr_t)array);
    return allocation_end(allocation, REAL(cuArrayDestroy, array));
}

int cuMipmappedArrayDestroy(struct cuda_array *array)
{
    struct allocation *allocation = allocation_take(ALLOCATION_ARRAY, (uintptr_t)array);
    return allocation_end(allocation, REAL(cuMipmappedArrayDestroy, array));
}
