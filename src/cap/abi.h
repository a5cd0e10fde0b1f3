/* abi.h - the CUDA driver's constants and structures that the cap uses, declared here so that a
 * build needs no CUDA. tests/peers compares each with NVIDIA's header. */
#pragma once
#include <stddef.h>
#include <stdint.h>

#define CUDA_LIBRARY "libcuda.so.1"

enum cuda_status {
    CUDA_SUCCESS = 0,
    CUDA_ERROR_OUT_OF_MEMORY = 2,
    CUDA_ERROR_NOT_SUPPORTED = 801,
};

enum {
    CU_GET_PROC_ADDRESS_LEGACY_STREAM = 1,
    CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM = 2,
    CU_MEM_LOCATION_TYPE_DEVICE = 1,
    CU_MEM_ALLOCATION_TYPE_MANAGED = 2,
    CU_MEMPOOL_ATTR_RELEASE_THRESHOLD = 4,
    CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT = 5,
    CU_STREAM_CAPTURE_STATUS_NONE = 0,
    CUDA_ARRAY3D_LAYERED = 0x01,
    CUDA_ARRAY3D_CUBEMAP = 0x04,
    CUDA_ARRAY3D_SPARSE = 0x40,
    CUDA_ARRAY3D_DEFERRED_MAPPING = 0x80,
};

/* Handles. A mipmapped array is a cuda_array here too. */
struct cuda_context;
struct cuda_stream;
struct cuda_pool;
struct cuda_array;

/* The null stream is the legacy stream, or this one in a function's _ptsz form. */
#define CU_STREAM_PER_THREAD ((struct cuda_stream *)2)

struct cuda_uuid {
    unsigned char bytes[16];
};

struct cuda_location {
    int type, id;
};

/* The common start of the properties of a pool and of a virtual-memory allocation. */
struct cuda_properties {
    int type, handle_types;
    struct cuda_location location;
};

struct cuda_shape_2d {
    size_t width, height;
    unsigned format, channels;
};

struct cuda_shape {
    size_t width, height, depth;
    unsigned format, channels, flags;
};

struct cuda_shape_2d_v1 {
    unsigned width, height, format, channels;
};

struct cuda_shape_v1 {
    unsigned width, height, depth, format, channels, flags;
};
