/* calls.h - the driver's functions that the library intercepts, and those that it only calls. */
#pragma once
#include "cap/abi.h"
#include "nvml/calls.h"

#pragma GCC visibility push(default)

int cuGetProcAddress(const char *name, void **function, int version, uint64_t flags);
int cuGetProcAddress_v2(const char *name, void **function, int version, uint64_t flags, int *found);

int cuDeviceTotalMem(unsigned *bytes, int device);
int cuDeviceTotalMem_v2(size_t *bytes, int device);
int cuMemGetInfo(unsigned *free_bytes, unsigned *total_bytes);
int cuMemGetInfo_v2(size_t *free_bytes, size_t *total_bytes);

int cuMemAlloc(unsigned *address, unsigned bytes);
int cuMemAlloc_v2(uint64_t *address, size_t bytes);
int cuMemAllocPitch(unsigned *address, unsigned *pitch, unsigned width, unsigned height,
                    unsigned element);
int cuMemAllocPitch_v2(uint64_t *address, size_t *pitch, size_t width, size_t height,
                       unsigned element);
int cuMemAllocManaged(uint64_t *address, size_t bytes, unsigned flags);
int cuMemFree(unsigned address);
int cuMemFree_v2(uint64_t address);

int cuArrayCreate(struct cuda_array **array, const struct cuda_shape_2d_v1 *shape);
int cuArrayCreate_v2(struct cuda_array **array, const struct cuda_shape_2d *shape);
int cuArray3DCreate(struct cuda_array **array, const struct cuda_shape_v1 *shape);
int cuArray3DCreate_v2(struct cuda_array **array, const struct cuda_shape *shape);
int cuArrayDestroy(struct cuda_array *array);
int cuMipmappedArrayCreate(struct cuda_array **array, const struct cuda_shape *shape,
                           unsigned levels);
int cuMipmappedArrayDestroy(struct cuda_array *array);

int cuMemAllocAsync(uint64_t *address, size_t bytes, struct cuda_stream *stream);
int cuMemAllocAsync_ptsz(uint64_t *address, size_t bytes, struct cuda_stream *stream);
int cuMemAllocFromPoolAsync(uint64_t *address, size_t bytes, struct cuda_pool *pool,
                            struct cuda_stream *stream);
int cuMemAllocFromPoolAsync_ptsz(uint64_t *address, size_t bytes, struct cuda_pool *pool,
                                 struct cuda_stream *stream);
int cuMemFreeAsync(uint64_t address, struct cuda_stream *stream);
int cuMemFreeAsync_ptsz(uint64_t address, struct cuda_stream *stream);

int cuMemPoolCreate(struct cuda_pool **pool, const struct cuda_properties *properties);
int cuMemPoolDestroy(struct cuda_pool *pool);
int cuMemPoolSetAttribute(struct cuda_pool *pool, int attribute, void *value);
int cuMemPoolTrimTo(struct cuda_pool *pool, size_t keep_bytes);
int cuDeviceGetMemPool(struct cuda_pool **pool, int device);
int cuDeviceGetDefaultMemPool(struct cuda_pool **pool, int device);
int cuMemGetMemPool(struct cuda_pool **pool, struct cuda_location *location, int type);
int cuMemGetDefaultMemPool(struct cuda_pool **pool, struct cuda_location *location, int type);

int cuMemCreate(uint64_t *handle, size_t bytes, const struct cuda_properties *properties,
                uint64_t flags);
int cuMemRetainAllocationHandle(uint64_t *handle, void *address);
int cuMemRelease(uint64_t handle);
int cuMemMap(uint64_t address, size_t bytes, size_t offset, uint64_t handle, uint64_t flags);
int cuMemUnmap(uint64_t address, size_t bytes);

int cuCtxDestroy(struct cuda_context *context);
int cuCtxDestroy_v2(struct cuda_context *context);
int cuDevicePrimaryCtxRelease(int device);
int cuDevicePrimaryCtxRelease_v2(int device);
int cuDevicePrimaryCtxReset(int device);
int cuDevicePrimaryCtxReset_v2(int device);

int cuCtxGetCurrent(struct cuda_context **context);
int cuCtxGetDevice(int *device);
int cuCtxPopCurrent_v2(struct cuda_context **context);
int cuCtxPushCurrent_v2(struct cuda_context *context);
int cuDeviceGetUuid(struct cuda_uuid *uuid, int device);
int cuDeviceGetUuid_v2(struct cuda_uuid *uuid, int device);
int cuDevicePrimaryCtxGetState(int device, unsigned *flags, int *active);
int cuDevicePrimaryCtxRetain(struct cuda_context **context, int device);
int cuMemPoolGetAttribute(struct cuda_pool *pool, int attribute, void *value);
int cuStreamGetCtx(struct cuda_stream *stream, struct cuda_context **context);
int cuStreamIsCapturing(struct cuda_stream *stream, int *capture);

#pragma GCC visibility pop

/* Each row: the name that cuGetProcAddress is asked for, the exported name's suffix, and the first
 * CUDA version that gets that variant (0 for NVML). Kernel launches are never hooked. */
#define CUDA_HOOKS(X)                        \
    X(cuGetProcAddress, , 11030)             \
    X(cuGetProcAddress, _v2, 12000)          \
    X(cuDeviceTotalMem, , 2000)              \
    X(cuDeviceTotalMem, _v2, 3020)           \
    X(cuMemGetInfo, , 2000)                  \
    X(cuMemGetInfo, _v2, 3020)               \
    X(cuMemAlloc, , 2000)                    \
    X(cuMemAlloc, _v2, 3020)                 \
    X(cuMemAllocPitch, , 2000)               \
    X(cuMemAllocPitch, _v2, 3020)            \
    X(cuMemAllocManaged, , 6000)             \
    X(cuMemFree, , 2000)                     \
    X(cuMemFree, _v2, 3020)                  \
    X(cuArrayCreate, , 2000)                 \
    X(cuArrayCreate, _v2, 3020)              \
    X(cuArray3DCreate, , 2000)               \
    X(cuArray3DCreate, _v2, 3020)            \
    X(cuArrayDestroy, , 2000)                \
    X(cuMipmappedArrayCreate, , 5000)        \
    X(cuMipmappedArrayDestroy, , 5000)       \
    X(cuMemAllocAsync, , 11020)              \
    X(cuMemAllocAsync, _ptsz, 11020)         \
    X(cuMemAllocFromPoolAsync, , 11020)      \
    X(cuMemAllocFromPoolAsync, _ptsz, 11020) \
    X(cuMemFreeAsync, , 11020)               \
    X(cuMemFreeAsync, _ptsz, 11020)          \
    X(cuMemPoolCreate, , 11020)              \
    X(cuMemPoolDestroy, , 11020)             \
    X(cuMemPoolSetAttribute, , 11020)        \
    X(cuMemPoolTrimTo, , 11020)              \
    X(cuDeviceGetMemPool, , 11020)           \
    X(cuDeviceGetDefaultMemPool, , 11020)    \
    X(cuMemGetMemPool, , 13000)              \
    X(cuMemGetDefaultMemPool, , 13000)       \
    X(cuMemCreate, , 10020)                  \
    X(cuMemRetainAllocationHandle, , 11000)  \
    X(cuMemRelease, , 10020)                 \
    X(cuMemMap, , 10020)                     \
    X(cuMemUnmap, , 10020)                   \
    X(cuCtxDestroy, , 2000)                  \
    X(cuCtxDestroy, _v2, 4000)               \
    X(cuDevicePrimaryCtxRelease, , 7000)     \
    X(cuDevicePrimaryCtxRelease, _v2, 11000) \
    X(cuDevicePrimaryCtxReset, , 7000)       \
    X(cuDevicePrimaryCtxReset, _v2, 11000)

#define HOOKED_CALLS(X)             \
    CUDA_HOOKS(X)                   \
    X(nvmlDeviceGetMemoryInfo, , 0) \
    X(nvmlDeviceGetMemoryInfo, _v2, 0)

#define OTHER_CALLS(X)                    \
    X(cuCtxGetCurrent, , 4000)            \
    X(cuCtxGetDevice, , 2000)             \
    X(cuCtxPopCurrent, _v2, 4000)         \
    X(cuCtxPushCurrent, _v2, 4000)        \
    X(cuDeviceGetUuid, , 9020)            \
    X(cuDeviceGetUuid, _v2, 11040)        \
    X(cuDevicePrimaryCtxGetState, , 7000) \
    X(cuDevicePrimaryCtxRetain, , 7000)   \
    X(cuMemPoolGetAttribute, , 11020)     \
    X(cuStreamGetCtx, , 9020)             \
    X(cuStreamIsCapturing, , 10000)       \
    X(nvmlDeviceGetIndex, , 0)            \
    X(nvmlDeviceGetUUID, , 0)
