/* status.h - how a gRPC call ends, and the header values that gRPC defines. */
#pragma once
#include <stdint.h>

#include "base/error.h"

enum grpc_code {
    GRPC_OK,
    GRPC_CANCELLED,
    GRPC_UNKNOWN,
    GRPC_INVALID_ARGUMENT,
    GRPC_DEADLINE_EXCEEDED,
    GRPC_NOT_FOUND,
    GRPC_ALREADY_EXISTS,
    GRPC_PERMISSION_DENIED,
    GRPC_RESOURCE_EXHAUSTED,
    GRPC_FAILED_PRECONDITION,
    GRPC_ABORTED,
    GRPC_OUT_OF_RANGE,
    GRPC_UNIMPLEMENTED,
    GRPC_INTERNAL,
    GRPC_UNAVAILABLE,
    GRPC_DATA_LOSS,
    GRPC_UNAUTHENTICATED,
};

struct grpc_status {
    enum grpc_code code;
    char text[1024];
};

/* Fills *status and returns -1. */
int grpc_status_set(struct grpc_status *status, enum grpc_code code, const char *format, ...)
    PRINTF(3, 4);

/* The code that tells a peer of a failure of this kind. */
enum grpc_code grpc_code_of(enum error_kind kind);

/* The value of grpc-status. Anything that is not a known code is GRPC_UNKNOWN. */
enum grpc_code grpc_code_parse(const char *text);

/* Convert a grpc-message value, keeping a broken escape as gRPC asks. The caller frees it. */
char *grpc_text_encode(const char *text);
char *grpc_text_decode(const char *value);

/* The value of grpc-timeout, rounded up to milliseconds, or UNKNOWN if it is malformed. */
int64_t grpc_timeout_parse_ms(const char *value);
