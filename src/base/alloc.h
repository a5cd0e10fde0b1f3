/* alloc.h - allocation that aborts on failure. Callers must bound every external input. */
#pragma once
#include <stddef.h>
#include <stdlib.h>

#include "base/macros.h"

#define NEVER_NULL __attribute__((returns_nonnull))

/* Zeroed. */
NEVER_NULL void *xcalloc(size_t count, size_t size);
NEVER_NULL void *xreallocarray(void *old, size_t count, size_t size);
NEVER_NULL void *xmemdup(const void *source, size_t size);
NEVER_NULL char *xstrndup(const char *text, size_t length);
NEVER_NULL char *xasprintf(const char *format, ...) PRINTF(1, 2);

/* Returns NULL if `text` is NULL. */
char *xstrdup(const char *text);

/* Makes room for one more item after `count`, and zeroes it. The array must have come from this
 * function alone, since its capacity follows from its count. */
NEVER_NULL void *array_grow(void *items, size_t count, size_t size);

/* Appends a zeroed item to a pointer-and-count pair, and gives its address. */
#define ARRAY_PUSH(items, count) \
    ((items) = array_grow((items), (count), sizeof(*(items))), &(items)[(count)++])

static inline void free_cleanup(void *pointer)
{
    free(*(void **)pointer);
}
#define AUTO_FREE AUTO(free_cleanup)
