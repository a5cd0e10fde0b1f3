/* A library that is linked to the driver, and so comes after a preloaded one in every search. */
#include <dlfcn.h>
#include <string.h>

#include "cap/hooks/calls.h"

void *find_linked(const char *name)
{
#define ENTRY(base, suffix, since) {#base #suffix, base##suffix},
    static const struct {
        const char *name;
        void *function;
    } entries[] = {CUDA_HOOKS(ENTRY){NULL, NULL}};
    size_t i = 0;
    while (entries[i].name && strcmp(entries[i].name, name) != 0)
        i++;
    return entries[i].function;
}

void *find_next(const char *name)
{
    void *volatile found = dlsym(RTLD_NEXT, name);
    return found;
}

void *find_default(const char *name)
{
    void *volatile found = dlsym(RTLD_DEFAULT, name);
    return found;
}
