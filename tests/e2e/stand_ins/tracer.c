/* What an owner might preload: it counts calls, and finds the next definition as such tools do. */
#include <dlfcn.h>
#include <stddef.h>
#include <stdint.h>
#include <unistd.h>

int traced_calls;

pid_t getppid(void)
{
    traced_calls++;
    return ((pid_t(*)(void))dlsym(RTLD_NEXT, "getppid"))();
}

int cuMemAlloc_v2(uint64_t *address, size_t bytes)
{
    traced_calls++;
    return ((int (*)(uint64_t *, size_t))dlsym(RTLD_NEXT, "cuMemAlloc_v2"))(address, bytes);
}
