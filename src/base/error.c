#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

static PRINTF(3, 0) void compose(struct error *err, const char *cause, const char *format,
                                 va_list arguments)
{
    AUTO_TEXT struct text text = {0};
    text_addv(&text, format, arguments);
    if (cause)
        text_addf(&text, ": %s", cause);
    STRING_COPY(err->text, text_get(&text));
}

static enum error_kind kind_of_errno(int errnum)
{
    switch (errnum) {
    case ENOENT:
        return ERROR_NOT_FOUND;
    case EACCES:
    case EPERM:
        return ERROR_DENIED;
    case EPIPE:
    case ECONNRESET:
    case ECONNREFUSED:
        return ERROR_CLOSED;
    default:
        return ERROR_SYSTEM;
    }
}

int error_set(struct error *err, enum error_kind kind, const char *format, ...)
{
    if (!err)
        return -1;
    va_list arguments;
    va_start(arguments, format);
    compose(err, NULL, format, arguments);
    va_end(arguments);
    err->kind = kind;
    return -1;
}

int error_errno(struct error *err, int errnum, const char *format, ...)
{
    if (!err)
        return -1;
    va_list arguments;
    va_start(arguments, format);
    compose(err, strerror(errnum), format, arguments);
    va_end(arguments);
    err->kind = kind_of_errno(errnum);
    errno = errnum;
    return -1;
}

int error_wrap(struct error *err, const char *format, ...)
{
    if (!err)
        return -1;
    va_list arguments;
    va_start(arguments, format);
    compose(err, err->text, format, arguments);
    va_end(arguments);
    return -1;
}
