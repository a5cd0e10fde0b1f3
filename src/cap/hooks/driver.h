/* driver.h - the real functions behind ours. The library never loads a driver itself. */
#pragma once
#include "cap/hooks/calls.h"

#define CALL_NUMBER(base, suffix, since) CALL_##base##suffix,
enum call { HOOKED_CALLS(CALL_NUMBER) OTHER_CALLS(CALL_NUMBER) CALL_COUNT };

typedef void *dlsym_fn(void *handle, const char *name);

/* The C library's own. It calls nothing that a sanitizer, which uses it to start, intercepts. */
dlsym_fn *system_dlsym(void);

/* The next definition after this library's, or NULL with dlerror set. */
void *next_symbol(const char *name);

/* NULL if the program has not loaded that driver, or it has no such function. These take the
 * loader's lock, so do not hold the books' one. */
void *driver_symbol(enum call call);

/* As driver_symbol, or else whatever the program would have been linked to without us. */
void *driver_function(enum call call);

/* Calls the real function of this name. */
#define REAL(name, ...)                                                 \
    ({                                                                  \
        __typeof__(name) *real_ = driver_function(CALL_##name);         \
        real_ ? real_(__VA_ARGS__) : driver_absent_status(CALL_##name); \
    })

/* "Not supported", as that call's own library says it. */
int driver_absent_status(enum call call);
