#include "base/alloc.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void *or_abort(void *memory)
{
    if (!memory) {
        fputs("gpulot: out of memory\n", stderr);
        abort();
    }
    return memory;
}

void *xcalloc(size_t count, size_t size)
{
    return or_abort(calloc(MAX(count, 1), MAX(size, 1)));
}

void *xreallocarray(void *old, size_t count, size_t size)
{
    return or_abort(reallocarray(old, MAX(count, 1), MAX(size, 1)));
}

void *xmemdup(const void *source, size_t size)
{
    void *copy = xreallocarray(NULL, size, 1);
    return size ? memcpy(copy, source, size) : copy;
}

char *xstrdup(const char *text)
{
    return text ? or_abort(strdup(text)) : NULL;
}

char *xstrndup(const char *text, size_t length)
{
    return or_abort(strndup(text, length));
}

char *xasprintf(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = NULL;
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return or_abort(length < 0 ? NULL : text);
}

void *array_grow(void *items, size_t count, size_t size)
{
    if ((count & (count - 1)) == 0)
        items = xreallocarray(items, count ? count * 2 : 1, size);
    memset((char *)items + count * size, 0, size);
    return items;
}
