/* Prints the nanoseconds that each kind of call takes, by pointers from cuGetProcAddress as CUDA's
 * runtime makes them. With an argument it only holds some memory until its input ends. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "cap/hooks/calls.h"

#define CALLS 200000
#define HELD_BLOCKS 10000
#define BLOCK_BYTES (1 << 16)

int cuInit(unsigned flags);
int cuCtxSetCurrent(struct cuda_context *context);

static void check(int status)
{
    if (status) {
        fprintf(stderr, "CUDA error %d\n", status);
        exit(1);
    }
}

static void *find(const char *name)
{
    void *function = NULL;
    check(cuGetProcAddress_v2(name, &function, 13000, 0, NULL));
    return function;
}

static double now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

#define TIME(title, calls)                                          \
    do {                                                            \
        double began_ns = now_ns();                                 \
        for (int i = 0; i < CALLS; i++)                             \
            check(calls);                                           \
        printf("%s\t%.2f\n", title, (now_ns() - began_ns) / CALLS); \
    } while (0)

int main(int argc, char **argv)
{
    (void)argv;
    struct cuda_context *context;
    check(cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context));
    __typeof__(cuMemAlloc_v2) *alloc = find("cuMemAlloc");
    __typeof__(cuMemFree_v2) *give = find("cuMemFree");
    __typeof__(cuMemAllocAsync) *alloc_async = find("cuMemAllocAsync");
    __typeof__(cuMemFreeAsync) *give_async = find("cuMemFreeAsync");
    __typeof__(cuMemCreate) *create = find("cuMemCreate");
    __typeof__(cuMemRelease) *release = find("cuMemRelease");
    int (*launch)(void) = find("cuLaunchKernel");
    uint64_t key;
    for (int i = 0; i < HELD_BLOCKS; i++)
        check(alloc(&key, BLOCK_BYTES));
    if (argc > 1)
        return puts("held") < 0 || fflush(stdout) || getchar() != EOF;

    struct cuda_properties place = {.location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
    TIME("cuMemAlloc and its free", alloc(&key, BLOCK_BYTES) || give(key));
    TIME("cuMemAllocAsync and its free",
         alloc_async(&key, BLOCK_BYTES, NULL) || give_async(key, NULL));
    TIME("cuMemCreate and its release", create(&key, BLOCK_BYTES, &place, 0) || release(key));
    TIME("cuLaunchKernel", launch());
    return 0;
}
