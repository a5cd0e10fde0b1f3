/* Adds contexts and memory to cuda.c, by the rules of the driver's manual. Each card has 24 GiB for
 * each process, and none of it is real. Only plain allocations and frees are for several threads.
 *
 * stand_in_used says what this process truly holds. If STAND_IN_TALLY names a file of 16 bytes, all
 * processes keep in it their sum and its peak. */
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/macros.h"
#include "cap/hooks/calls.h"

#define CARD_BYTES (UINT64_C(24) << 30)
#define CARDS 16
#define HOST CARDS
#define BLOCKS 65536
#define INVALID_VALUE 1
#define INVALID_CONTEXT 201
#define NOT_FOUND 500
#define NEWEST_VERSION 14000
/* Not the 512 that the cap expects. */
#define PITCH_BYTES 1024

struct cuda_context {
    int device, retained;
    bool active;
};

struct cuda_stream {
    struct cuda_context *context;
};

struct cuda_pool {
    int device;
    uint64_t threshold, live, reserved;
};

struct block {
    uint64_t bytes, mapped_at;
    int device, references;
    struct cuda_context *context;
    struct cuda_pool *pool;
    struct block *next_free;
};

static struct cuda_context primaries[CARDS], *stack[8];
static int depth;
static struct cuda_pool default_pools[CARDS + 1];
static struct block blocks[BLOCKS], *first_free;
static size_t block_count;
static uint64_t used[CARDS + 1], per_thread_calls;
static _Atomic int64_t *tally;
bool yields;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static __attribute__((constructor)) void open_tally(void)
{
    const char *path = getenv("STAND_IN_TALLY");
    int fd = path ? open(path, O_RDWR) : -1;
    if (fd >= 0) {
        tally = mmap(NULL, 2 * sizeof *tally, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
        close(fd);
    }
}

static void count(int device, int64_t bytes)
{
    used[device] += (uint64_t)bytes;
    int64_t sum = tally ? atomic_fetch_add(&tally[0], bytes) + bytes : 0;
    for (int64_t peak = tally ? tally[1] : 0; sum > peak;)
        atomic_compare_exchange_strong(&tally[1], &peak, sum);
}

uint64_t stand_in_used(int device)
{
    return used[device];
}
uint64_t stand_in_per_thread_calls(void)
{
    return per_thread_calls;
}

static uint64_t key_of(const struct block *block)
{
    return (uint64_t)(block - blocks + 1) << 12;
}

static struct block *block_at(uint64_t key)
{
    uint64_t place = (key >> 12) - 1;
    return place < block_count && blocks[place].references ? &blocks[place] : NULL;
}

/* A freed key is the next to be given again. */
static int take(struct block plan, uint64_t *key)
{
    uint64_t kept = plan.pool ? plan.pool->reserved - plan.pool->live : 0;
    uint64_t more = plan.bytes - MIN(plan.bytes, kept);
    if (more > CARD_BYTES - used[plan.device] || (!first_free && block_count == BLOCKS))
        return CUDA_ERROR_OUT_OF_MEMORY;
    struct block *block = first_free ? first_free : &blocks[block_count++];
    first_free = block->next_free;
    *block = plan;
    block->references = 1;
    count(plan.device, (int64_t)more);
    if (plan.pool) {
        plan.pool->live += plan.bytes;
        plan.pool->reserved += more;
    }
    *key = key_of(block);
    return 0;
}

int cuMemPoolTrimTo(struct cuda_pool *pool, size_t keep_bytes)
{
    uint64_t reserved = MIN(pool->reserved, MAX(pool->live, keep_bytes));
    count(pool->device, -(int64_t)(pool->reserved - reserved));
    pool->reserved = reserved;
    return 0;
}

static int give(uint64_t key)
{
    struct block *block = block_at(key);
    if (!block || --block->references)
        return block ? 0 : INVALID_VALUE;
    if (block->pool) {
        block->pool->live -= block->bytes;
        cuMemPoolTrimTo(block->pool, block->pool->threshold);
    } else {
        count(block->device, -(int64_t)block->bytes);
    }
    *block = (struct block){.next_free = first_free};
    first_free = block;
    return 0;
}

static int take_here(uint64_t bytes, uint64_t *key)
{
    struct cuda_context *context = stack[depth];
    if (!context || !context->active)
        return INVALID_CONTEXT;
    return take((struct block){bytes, .device = context->device, .context = context}, key);
}

int cuCtxSetCurrent(struct cuda_context *context)
{
    stack[depth] = context;
    return 0;
}
int cuCtxGetCurrent(struct cuda_context **context)
{
    *context = stack[depth];
    return 0;
}
int cuCtxPushCurrent_v2(struct cuda_context *context)
{
    stack[++depth] = context;
    return 0;
}
int cuCtxPopCurrent_v2(struct cuda_context **context)
{
    *context = stack[depth--];
    return 0;
}

int cuCtxGetDevice(int *device)
{
    if (stack[depth])
        *device = stack[depth]->device;
    return stack[depth] ? 0 : INVALID_CONTEXT;
}

int cuCtxCreate_v2(struct cuda_context **context, unsigned flags, int device)
{
    (void)flags;
    *context = malloc(sizeof **context);
    **context = (struct cuda_context){device, .active = true};
    return cuCtxSetCurrent(*context);
}

int cuCtxDestroy_v2(struct cuda_context *context)
{
    for (size_t i = 0; i < block_count; i++) {
        if (blocks[i].context == context)
            give(key_of(&blocks[i]));
    }
    context->active = false;
    return 0;
}

int cuDevicePrimaryCtxRetain(struct cuda_context **context, int device)
{
    *context = &primaries[device];
    **context = (struct cuda_context){device, (*context)->retained + 1, true};
    return 0;
}

int cuDevicePrimaryCtxGetState(int device, unsigned *flags, int *active)
{
    *flags = 0;
    *active = primaries[device].active;
    return 0;
}

int cuDevicePrimaryCtxReset_v2(int device)
{
    return cuCtxDestroy_v2(&primaries[device]);
}
int cuDevicePrimaryCtxRelease_v2(int device)
{
    return --primaries[device].retained ? 0 : cuDevicePrimaryCtxReset_v2(device);
}
int cuDevicePrimaryCtxReset(int device)
{
    return cuDevicePrimaryCtxReset_v2(device);
}
int cuDevicePrimaryCtxRelease(int device)
{
    return cuDevicePrimaryCtxRelease_v2(device);
}
int cuCtxDestroy(struct cuda_context *context)
{
    return cuCtxDestroy_v2(context);
}

int cuDeviceTotalMem_v2(size_t *bytes, int device)
{
    (void)device;
    *bytes = CARD_BYTES;
    return 0;
}
int cuDeviceTotalMem(unsigned *bytes, int device)
{
    (void)device;
    *bytes = UINT32_MAX;
    return 0;
}

int cuMemGetInfo_v2(size_t *free_bytes, size_t *total_bytes)
{
    int device = 0, status = cuCtxGetDevice(&device);
    *total_bytes = CARD_BYTES;
    *free_bytes = CARD_BYTES - used[device];
    return status;
}

int cuMemGetInfo(unsigned *free_bytes, unsigned *total_bytes)
{
    *free_bytes = *total_bytes = UINT32_MAX;
    return 0;
}

int cuMemAlloc_v2(uint64_t *address, size_t bytes)
{
    pthread_mutex_lock(&mutex);
    int status = address && bytes ? take_here(bytes, address) : INVALID_VALUE;
    pthread_mutex_unlock(&mutex);
    return status;
}
int cuMemAllocManaged(uint64_t *address, size_t bytes, unsigned flags)
{
    return flags ? take_here(bytes, address) : INVALID_VALUE;
}
int cuMemFree_v2(uint64_t address)
{
    pthread_mutex_lock(&mutex);
    int status = give(address);
    pthread_mutex_unlock(&mutex);
    /* So that another thread is often given this address before the caller hears that it is free.
     */
    if (yields)
        sched_yield();
    return status;
}
int cuMemFree(unsigned address)
{
    return give(address);
}

int cuMemAllocPitch_v2(uint64_t *address, size_t *pitch, size_t width, size_t height,
                       unsigned element)
{
    *pitch = roundup(width, PITCH_BYTES);
    return element ? take_here(*pitch * height, address) : INVALID_VALUE;
}

int cuMemAlloc(unsigned *address, unsigned bytes)
{
    uint64_t key = 0;
    int status = take_here(bytes, &key);
    *address = (unsigned)key;
    return status;
}

int cuMemAllocPitch(unsigned *address, unsigned *pitch, unsigned width, unsigned height,
                    unsigned element)
{
    *pitch = roundup(width, PITCH_BYTES);
    return element ? cuMemAlloc(address, *pitch * height) : INVALID_VALUE;
}

/* Every channel is taken for a float, and a mipmapped array for flat. */
int cuMipmappedArrayCreate(struct cuda_array **array, const struct cuda_shape *shape,
                           unsigned levels)
{
    uint64_t bytes = 0;
    for (unsigned level = 0; level < levels; level++)
        bytes += (shape->width >> level) * (shape->height >> level) * MAX(shape->depth, 1) *
                 shape->channels * sizeof(float);
    return take_here(bytes, (uint64_t *)array);
}

int cuArray3DCreate_v2(struct cuda_array **array, const struct cuda_shape *shape)
{
    return cuMipmappedArrayCreate(array, shape, 1);
}
int cuArray3DCreate(struct cuda_array **array, const struct cuda_shape_v1 *s)
{
    return cuArray3DCreate_v2(array, &(struct cuda_shape){s->width, s->height, s->depth, s->format,
                                                          s->channels, s->flags});
}
int cuArrayCreate_v2(struct cuda_array **array, const struct cuda_shape_2d *s)
{
    return cuArray3DCreate_v2(
        array, &(struct cuda_shape){s->width, s->height, 0, s->format, s->channels, 0});
}
int cuArrayCreate(struct cuda_array **array, const struct cuda_shape_2d_v1 *s)
{
    return cuArray3DCreate_v2(
        array, &(struct cuda_shape){s->width, s->height, 0, s->format, s->channels, 0});
}
int cuArrayDestroy(struct cuda_array *array)
{
    return give((uintptr_t)array);
}
int cuMipmappedArrayDestroy(struct cuda_array *array)
{
    return give((uintptr_t)array);
}

int cuStreamCreate(struct cuda_stream **stream, unsigned flags)
{
    (void)flags;
    *stream = malloc(sizeof **stream);
    return cuCtxGetCurrent(&(*stream)->context);
}

int cuStreamGetCtx(struct cuda_stream *stream, struct cuda_context **context)
{
    *context = (uintptr_t)stream > 2 ? stream->context : stack[depth];
    return *context ? 0 : INVALID_CONTEXT;
}

int cuStreamIsCapturing(struct cuda_stream *stream, int *capture)
{
    (void)stream;
    *capture = 0;
    return 0;
}

static int device_at(struct cuda_location location)
{
    return location.type == CU_MEM_LOCATION_TYPE_DEVICE ? location.id : HOST;
}

int cuDeviceGetDefaultMemPool(struct cuda_pool **pool, int device)
{
    *pool = &default_pools[device];
    (*pool)->device = device;
    return 0;
}

int cuDeviceGetMemPool(struct cuda_pool **pool, int device)
{
    return cuDeviceGetDefaultMemPool(pool, device);
}
int cuMemGetMemPool(struct cuda_pool **pool, struct cuda_location *location, int type)
{
    (void)type;
    return cuDeviceGetDefaultMemPool(pool, device_at(*location));
}
int cuMemGetDefaultMemPool(struct cuda_pool **pool, struct cuda_location *location, int type)
{
    return cuMemGetMemPool(pool, location, type);
}

int cuMemPoolCreate(struct cuda_pool **pool, const struct cuda_properties *properties)
{
    *pool = malloc(sizeof **pool);
    **pool = (struct cuda_pool){.device = device_at(properties->location)};
    return 0;
}

int cuMemPoolDestroy(struct cuda_pool *pool)
{
    pool->threshold = 0;
    return cuMemPoolTrimTo(pool, 0);
}

int cuMemPoolSetAttribute(struct cuda_pool *pool, int attribute, void *value)
{
    if (attribute != CU_MEMPOOL_ATTR_RELEASE_THRESHOLD)
        return INVALID_VALUE;
    pool->threshold = *(uint64_t *)value;
    return cuMemPoolTrimTo(pool, pool->threshold);
}

int cuMemPoolGetAttribute(struct cuda_pool *pool, int attribute, void *value)
{
    *(uint64_t *)value = pool->reserved;
    return attribute == CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT ? 0 : INVALID_VALUE;
}

int cuMemAllocFromPoolAsync(uint64_t *address, size_t bytes, struct cuda_pool *pool,
                            struct cuda_stream *stream)
{
    (void)stream;
    return address ? take((struct block){bytes, .device = pool->device, .pool = pool}, address)
                   : INVALID_VALUE;
}

int cuMemAllocAsync(uint64_t *address, size_t bytes, struct cuda_stream *stream)
{
    struct cuda_context *context;
    struct cuda_pool *pool;
    if (cuStreamGetCtx(stream, &context))
        return INVALID_CONTEXT;
    cuDeviceGetMemPool(&pool, context->device);
    return cuMemAllocFromPoolAsync(address, bytes, pool, stream);
}

int cuMemFreeAsync(uint64_t address, struct cuda_stream *stream)
{
    (void)stream;
    return give(address);
}
int cuMemAllocAsync_ptsz(uint64_t *address, size_t bytes, struct cuda_stream *stream)
{
    per_thread_calls++;
    return cuMemAllocAsync(address, bytes, stream);
}
int cuMemAllocFromPoolAsync_ptsz(uint64_t *address, size_t bytes, struct cuda_pool *pool,
                                 struct cuda_stream *stream)
{
    per_thread_calls++;
    return cuMemAllocFromPoolAsync(address, bytes, pool, stream);
}
int cuMemFreeAsync_ptsz(uint64_t address, struct cuda_stream *stream)
{
    per_thread_calls++;
    return cuMemFreeAsync(address, stream);
}

int cuMemCreate(uint64_t *handle, size_t bytes, const struct cuda_properties *properties,
                uint64_t flags)
{
    return flags ? INVALID_VALUE
                 : take((struct block){bytes, .device = device_at(properties->location)}, handle);
}

int cuMemRelease(uint64_t handle)
{
    return give(handle);
}

/* A handle can have only one mapping here. */
int cuMemMap(uint64_t address, size_t bytes, size_t offset, uint64_t handle, uint64_t flags)
{
    struct block *block = block_at(handle);
    if (!block || block->mapped_at || bytes != block->bytes || offset || flags)
        return INVALID_VALUE;
    block->mapped_at = address;
    block->references++;
    return 0;
}

int cuMemUnmap(uint64_t address, size_t bytes)
{
    int status = INVALID_VALUE;
    for (struct block *block = blocks; block < blocks + block_count; block++) {
        if (block->mapped_at >= address && block->mapped_at + block->bytes <= address + bytes) {
            block->mapped_at = 0;
            status = give(key_of(block));
        }
    }
    return status;
}

int cuMemRetainAllocationHandle(uint64_t *handle, void *address)
{
    for (struct block *block = blocks; block < blocks + block_count; block++) {
        if (block->mapped_at == (uintptr_t)address) {
            block->references++;
            *handle = key_of(block);
            return 0;
        }
    }
    return INVALID_VALUE;
}

/* It ignores the arguments that a launch has. */
int cuLaunchKernel(void)
{
    return 0;
}
int cuDriverGetVersion(int *version)
{
    *version = 13020;
    return 0;
}

/* What cuGetProcAddress gives need not be what is exported. */
static int inner_alloc(uint64_t *address, size_t bytes)
{
    return cuMemAlloc_v2(address, bytes);
}
static int inner_alloc_ptsz(uint64_t *address, size_t bytes, struct cuda_stream *stream)
{
    return cuMemAllocAsync_ptsz(address, bytes, stream);
}

/* A later release's, with other arguments. */
static int future_alloc(void)
{
    return CUDA_ERROR_NOT_SUPPORTED;
}

int cuInit(unsigned flags);

#define ALSO_GIVEN(X)                   \
    X(cuInit, , 2000)                   \
    X(cuDriverGetVersion, , 2020)       \
    X(cuCtxSetCurrent, , 4000)          \
    X(cuDevicePrimaryCtxRetain, , 7000) \
    X(cuLaunchKernel, , 4000)

int cuGetProcAddress_v2(const char *name, void **function, int version, uint64_t flags, int *found)
{
#define ENTRY(base, suffix, since) {#base, #suffix, since, base##suffix},
    /* The last that fits is given. */
    static const struct {
        const char *name, *suffix;
        int since;
        void *function;
    } entries[] = {
        CUDA_HOOKS(ENTRY) ALSO_GIVEN(ENTRY){"cuMemAlloc", "_v2", 3020, inner_alloc},
        {"cuMemAllocAsync", "_ptsz", 11020, inner_alloc_ptsz},
        {"cuMemAlloc", "_v3", NEWEST_VERSION, future_alloc},
    };
    bool per_thread = flags == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
    *function = NULL;
    for (size_t i = 0; i < ARRAY_LEN(entries); i++) {
        if (strcmp(entries[i].name, name) == 0 && entries[i].since <= version &&
            (per_thread || strcmp(entries[i].suffix, "_ptsz") != 0))
            *function = entries[i].function;
    }
    if (found)
        *found = !*function;
    return 0;
}

int cuGetProcAddress(const char *name, void **function, int version, uint64_t flags)
{
    cuGetProcAddress_v2(name, function, version, flags, NULL);
    return *function ? 0 : NOT_FOUND;
}
