/* Arrays. A null descriptor is charged nothing, and left for the driver to refuse. */
#include "cap/array_size.h"
#include "cap/hooks/holding.h"

#define SHAPE_OF(shape, ...)                             \
    (&(struct cuda_shape){.width = (shape)->width,       \
                          .height = (shape)->height,     \
                          .format = (shape)->format,     \
                          .channels = (shape)->channels, \
                          __VA_ARGS__})

static int begin(const struct cuda_shape *shape, unsigned levels, struct holding **holding)
{
    return holding_begin_here(HOLDING_ARRAY, shape ? array_bytes(shape, levels) : 0, holding);
}

static int settle(struct holding *holding, int status, struct cuda_array *const *array)
{
    return holding_settle(holding, status, status ? 0 : (uintptr_t)*array);
}

int cuArrayCreate(struct cuda_array **array, const struct cuda_shape_2d_v1 *shape)
{
    struct holding *holding;
    int status = begin(shape ? SHAPE_OF(shape) : NULL, 1, &holding);
    return status ? status : settle(holding, REAL(cuArrayCreate, array, shape), array);
}

int cuArrayCreate_v2(struct cuda_array **array, const struct cuda_shape_2d *shape)
{
    struct holding *holding;
    int status = begin(shape ? SHAPE_OF(shape) : NULL, 1, &holding);
    return status ? status : settle(holding, REAL(cuArrayCreate_v2, array, shape), array);
}

int cuArray3DCreate(struct cuda_array **array, const struct cuda_shape_v1 *shape)
{
    struct holding *holding;
    int status = begin(shape ? SHAPE_OF(shape, .depth = shape->depth, .flags = shape->flags) : NULL,
                       1, &holding);
    return status ? status : settle(holding, REAL(cuArray3DCreate, array, shape), array);
}

int cuArray3DCreate_v2(struct cuda_array **array, const struct cuda_shape *shape)
{
    struct holding *holding;
    int status = begin(shape, 1, &holding);
    return status ? status : settle(holding, REAL(cuArray3DCreate_v2, array, shape), array);
}

int cuMipmappedArrayCreate(struct cuda_array **array, const struct cuda_shape *shape,
                           unsigned levels)
{
    struct holding *holding;
    int status = begin(shape, levels, &holding);
    return status ? status
                  : settle(holding, REAL(cuMipmappedArrayCreate, array, shape, levels), array);
}

int cuArrayDestroy(struct cuda_array *array)
{
    struct holding *holding = holding_take(HOLDING_ARRAY, (uintptr_t)array);
    return holding_end(holding, REAL(cuArrayDestroy, array));
}

int cuMipmappedArrayDestroy(struct cuda_array *array)
{
    struct holding *holding = holding_take(HOLDING_ARRAY, (uintptr_t)array);
    return holding_end(holding, REAL(cuMipmappedArrayDestroy, array));
}
