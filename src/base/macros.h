/* macros.h - attributes and small macros that every component uses. */
#pragma once

#define MUST_USE __attribute__((warn_unused_result))
#define PRINTF(format_at, arguments_at) __attribute__((format(printf, format_at, arguments_at)))
#define AUTO(cleanup_function) __attribute__((cleanup(cleanup_function)))

/* For a MUST_USE call whose failure leaves nothing more to do. */
#define IGNORE(call) ((void)!(call))

#define ARRAY_LEN(array) (sizeof(array) / sizeof((array)[0]))

#include <stddef.h>
#include <sys/param.h> /* MIN and MAX */

/* Moves a pointer out of a cleanup variable, and leaves NULL in its place. */
#define TAKE(pointer)                           \
    ({                                          \
        __typeof__(pointer) taken_ = (pointer); \
        (pointer) = NULL;                       \
        taken_;                                 \
    })

/* The struct of this type whose `field` is at `pointer`. */
#define CONTAINER_OF(pointer, type, field) \
    ((type *)(void *)((char *)(pointer)-offsetof(type, field)))

#define SWAP(a, b)                    \
    do {                              \
        __typeof__(a) swapped_ = (a); \
        (a) = (b);                    \
        (b) = swapped_;               \
    } while (0)
