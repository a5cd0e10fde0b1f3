#include "grpc/status.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/text.h"
#include "base/units.h"

int grpc_status_set(struct grpc_status *status, enum grpc_code code, const char *format, ...)
{
    AUTO_TEXT struct text text = {0};
    va_list arguments;
    va_start(arguments, format);
    text_addv(&text, format, arguments);
    va_end(arguments);
    STRING_COPY(status->text, text_get(&text));
    status->code = code;
    return -1;
}

enum grpc_code grpc_code_of(enum error_kind kind)
{
    switch (kind) {
    case ERROR_INVALID:
        return GRPC_INVALID_ARGUMENT;
    case ERROR_NOT_FOUND:
        return GRPC_NOT_FOUND;
    case ERROR_DENIED:
        return GRPC_PERMISSION_DENIED;
    /* Go peers take UNAVAILABLE to mean that the server itself has gone. */
    case ERROR_REFUSED:
    case ERROR_BUSY:
        return GRPC_FAILED_PRECONDITION;
    default:
        return GRPC_INTERNAL;
    }
}

enum grpc_code grpc_code_parse(const char *text)
{
    int64_t code = 0;
    if (integer_parse(text, GRPC_OK, GRPC_UNAUTHENTICATED, &code, NULL) < 0)
        return GRPC_UNKNOWN;
    return (enum grpc_code)code;
}

char *grpc_text_encode(const char *text)
{
    struct text value = {0};
    for (const char *c = text; *c; c++) {
        unsigned char byte = (unsigned char)*c;
        /* HTTP/2 allows no space at either end of a value. */
        bool plain = byte == ' ' ? c != text && c[1] : byte > ' ' && byte <= '~' && byte != '%';
        if (plain)
            text_add_bytes(&value, c, 1);
        else
            text_addf(&value, "%%%02X", byte);
    }
    return text_take(&value);
}

char *grpc_text_decode(const char *value)
{
    struct text text = {0};
    for (const char *c = value; *c; c++) {
        char byte = 0;
        if (*c == '%' && isxdigit((unsigned char)c[1]) && isxdigit((unsigned char)c[2]))
            byte = (char)strtol((char[]){c[1], c[2], '\0'}, NULL, 16);
        text_add_bytes(&text, byte ? &byte : c, 1);
        c += byte ? 2 : 0;
    }
    return text_take(&text);
}

int64_t grpc_timeout_parse_ms(const char *value)
{
    static const struct {
        char letter;
        int64_t times, over;
    } units[] = {{'H', 3600000, 1}, {'M', 60000, 1}, {'S', 1000, 1},
                 {'m', 1, 1},       {'u', 1, 1000},  {'n', 1, 1000000}};
    size_t digits = strspn(value, "0123456789");
    if (digits < 1 || digits > 8 || strlen(value) != digits + 1)
        return UNKNOWN;
    for (size_t i = 0; i < ARRAY_LEN(units); i++) {
        if (value[digits] == units[i].letter)
            return (strtoll(value, NULL, 10) * units[i].times + units[i].over - 1) / units[i].over;
    }
    return UNKNOWN;
}
