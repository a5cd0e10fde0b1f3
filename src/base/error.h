/* error.h - a failure's kind and message, in storage that the caller owns. */
#pragma once
#include "base/macros.h"

enum error_kind {
    ERROR_NONE,
    ERROR_INVALID,   /* the input is wrong */
    ERROR_NOT_FOUND, /* the file, job or card is absent */
    ERROR_DENIED,    /* the caller may not do this */
    ERROR_REFUSED,   /* the request is valid, but can never be served */
    ERROR_BUSY,      /* the request cannot be served now */
    ERROR_CLOSED,    /* the other end has gone */
    ERROR_SYSTEM,
};

struct error {
    enum error_kind kind;
    char text[2048];
};

/* Each of these fills *err and returns -1. A NULL `err` discards the failure. */
int error_set(struct error *err, enum error_kind kind, const char *format, ...) PRINTF(3, 4);

/* Appends ": " and strerror(errnum), and takes the kind from `errnum`. It leaves errno as that. */
int error_errno(struct error *err, int errnum, const char *format, ...) PRINTF(3, 4);

/* Puts "CONTEXT: " before the text, and keeps the kind. */
int error_wrap(struct error *err, const char *format, ...) PRINTF(2, 3);
