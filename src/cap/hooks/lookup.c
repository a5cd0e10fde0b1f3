/* Gives our hooks to a program that looks up the driver's functions by name. */
#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "base/macros.h"
#include "cap/hooks/driver.h"

#define EXPORTED __attribute__((visibility("default")))
#if __has_attribute(musttail)
#define TAIL_CALL __attribute__((musttail))
#else
#define TAIL_CALL
#endif

static const struct hook {
    const char *name, *base;
    int since;
    enum call call;
    void *ours;
} hooks[] = {
#define HOOK(base, suffix, since) {#base #suffix, #base, since, CALL_##base##suffix, base##suffix},
    HOOKED_CALLS(HOOK)};

/* Avoids the C library, which cannot be called while a sanitizer is starting up. */
static bool may_be_hooked(const char *name)
{
    return (name[0] == 'c' && name[1] == 'u' && name[2] >= 'A' && name[2] <= 'Z') ||
           (name[0] == 'n' && name[1] == 'v' && name[2] == 'm' && name[3] == 'l');
}

static const struct hook *hook_named(const char *name)
{
    for (size_t i = 0; i < ARRAY_LEN(hooks); i++) {
        if (strcmp(hooks[i].name, name) == 0)
            return &hooks[i];
    }
    return NULL;
}

/* The last call to the loader is always the one whose dlerror the caller should see. */
static __attribute__((noinline)) void *find_hooked(void *handle, const struct hook *hook)
{
    void *real = driver_symbol(hook->call);
    /* For RTLD_NEXT, dlsym would search from this library and not from the caller. Any other
     * wrapper of the driver, before or after us in the search, should wrap our hook. */
    void *found = system_dlsym()(handle == RTLD_NEXT ? RTLD_DEFAULT : handle, hook->name);
    if (handle != RTLD_NEXT && found != hook->ours)
        return found && found == real ? hook->ours : found;
    /* A program that probes for CUDA must not find our hook when there is no driver. */
    return real ? hook->ours : next_symbol(hook->name);
}

/* RTLD_NEXT and RTLD_DEFAULT depend on the caller, which the loader finds by the return address. So
 * other names are passed on by a tail call, which keeps the caller's address. */
EXPORTED void *dlsym(void *handle, const char *name)
{
    const struct hook *hook = may_be_hooked(name) ? hook_named(name) : NULL;
    if (hook)
        return find_hooked(handle, hook);
    TAIL_CALL return system_dlsym()(handle, name);
}

/* cuGetProcAddress may return a function that is not the exported one, and the driver picks the
 * version. So ask the driver for exactly the version that the hook replaces, and compare. */
static bool stands_in_for(const struct hook *hook, void *function)
{
    uint64_t flags = strstr(hook->name, "_ptsz") ? CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM
                                                 : CU_GET_PROC_ADDRESS_LEGACY_STREAM;
    if (function == hook->ours || function == driver_symbol(hook->call))
        return true;
    void *same = NULL;
    if (driver_symbol(CALL_cuGetProcAddress_v2))
        REAL(cuGetProcAddress_v2, hook->base, &same, hook->since, flags, NULL);
    else
        REAL(cuGetProcAddress, hook->base, &same, hook->since, flags);
    return function == same;
}

static int substitute(int status, const char *name, void **function, int version)
{
    if (status != CUDA_SUCCESS || !name || !function || !*function)
        return status;
    bool known = false;
    /* The newest first, in case a driver gives one function for several versions. */
    for (const struct hook *hook = hooks + ARRAY_LEN(hooks); hook-- > hooks;) {
        if (strcmp(hook->base, name) != 0 && strcmp(hook->name, name) != 0)
            continue;
        known = true;
        if (stands_in_for(hook, *function)) {
            *function = hook->ours;
            return status;
        }
    }
    /* This version's arguments are unknown, so it cannot be hooked safely. */
    if (known)
        fprintf(stderr, "gpulot: the cap does not cover %s as CUDA %d.%d has it\n", name,
                version / 1000, version % 1000 / 10);
    return status;
}

int cuGetProcAddress(const char *name, void **function, int version, uint64_t flags)
{
    return substitute(REAL(cuGetProcAddress, name, function, version, flags), name, function,
                      version);
}

int cuGetProcAddress_v2(const char *name, void **function, int version, uint64_t flags, int *found)
{
    return substitute(REAL(cuGetProcAddress_v2, name, function, version, flags, found), name,
                      function, version);
}

/* AddressSanitizer will not start behind a preloaded library, for fear that it replaces malloc. A
 * program's own definition of this, and ASAN_OPTIONS, both come before ours. */
EXPORTED const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}
