#include "cap/hooks/driver.h"

#include <dlfcn.h>
#include <link.h>
#include <stdbool.h>
#include <string.h>

/* The oldest versions, so that a library built on a new host loads in an old container. */
#if defined(__x86_64__)
#define DL_VERSION "GLIBC_2.2.5"
#elif defined(__aarch64__) || defined(__powerpc64__)
#define DL_VERSION "GLIBC_2.17"
#else
#define DL_VERSION "GLIBC_2.34"
#endif
__asm__(".symver dlvsym, dlvsym@" DL_VERSION);
__asm__(".symver dlopen, dlopen@" DL_VERSION);

#define CALL_NAME(base, suffix, since) #base #suffix,
static const char *const names[CALL_COUNT] = {HOOKED_CALLS(CALL_NAME) OTHER_CALLS(CALL_NAME)};

struct driver {
    const char *soname, *stem;
    void *_Atomic handle; /* never closed, so that the functions found in it stay good */
};
static struct driver cuda = {CUDA_LIBRARY, "libcuda.so", NULL};
static struct driver nvml = {NVML_LIBRARY, "libnvidia-ml.so", NULL};

static struct driver *driver_of(enum call call)
{
    return names[call][0] == 'c' ? &cuda : &nvml;
}

dlsym_fn *system_dlsym(void)
{
    static dlsym_fn *_Atomic found;
    if (!found)
        found = (dlsym_fn *)dlvsym(RTLD_NEXT, "dlsym", DL_VERSION);
    return found;
}

void *next_symbol(const char *name)
{
    /* Volatile, so that this is no tail call: "next" is counted from the return address. */
    void *volatile symbol = system_dlsym()(RTLD_NEXT, name);
    return symbol;
}

struct search {
    const char *stem, *path;
};

static int match_file(struct dl_phdr_info *object, size_t size, void *context)
{
    (void)size;
    struct search *search = context;
    if (strncmp(basename(object->dlpi_name), search->stem, strlen(search->stem)) == 0)
        search->path = object->dlpi_name;
    return search->path != NULL;
}

/* A program may have opened it by any path. */
static void *find_loaded(const struct driver *driver)
{
    struct search search = {driver->stem, NULL};
    dl_iterate_phdr(match_file, &search);
    return dlopen(search.path ? search.path : driver->soname, RTLD_LAZY | RTLD_NOLOAD);
}

void *driver_symbol(enum call call)
{
    static void *_Atomic symbols[CALL_COUNT];
    void *symbol = symbols[call];
    if (symbol)
        return symbol;
    struct driver *driver = driver_of(call);
    void *handle = driver->handle;
    if (!handle && !(handle = find_loaded(driver)))
        return NULL;
    driver->handle = handle;
    symbol = system_dlsym()(handle, names[call]);
    symbols[call] = symbol;
    return symbol;
}

void *driver_function(enum call call)
{
    void *symbol = driver_symbol(call);
    return symbol ? symbol : next_symbol(names[call]);
}

int driver_absent_status(enum call call)
{
    return driver_of(call) == &cuda ? (int)CUDA_ERROR_NOT_SUPPORTED : (int)NVML_ERROR_NOT_SUPPORTED;
}
