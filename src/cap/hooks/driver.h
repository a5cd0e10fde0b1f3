/* driver.h - the real functions behind ours. The library never loads a driver itself. */
#pragma once
#include "cap/hooks/calls.h"

#define CALL_NUMBER(base, suffix, since) CALL_##base##suffix,
enum call { HOOKED_CALLS(CALL_NUMBER) OTHER_CALLS(CALL_NUMBER) CALL_COUNT };

typedef void *dlsym_fn(void *handle, const char *name);

/* The C library's dlsym. Sanitizers need it to start, so this calls nothing that they intercept. */
dlsym_fn *system_dlsym(void);

/* The next definition after this library's, or NULL with dlerror set. */
void *next_symbol(const char *name);

/* NULL if the program has not loaded that driver, or the driver lacks the function. These two take
 * the loader's lock, so do not hold ours. */
void *driver_symbol(enum call call);

/* As driver_symbol, or else whatever the program would have been linked to without us. */
void *driver_function(enum call call);

/* Calls the real function of this name. */
#define REAL(name, ...)                                                 \
    ({                                                                  \
        __typeof__(name) *real_ = driver_function(CALL_##name);         \
        real_ ? real_(__VA_ARGS__) : driver_absent_status(CALL_##name); \
    })

/* The "not supported" status of the library that the call belongs to. */
int driver_absent_status(enum call call);
