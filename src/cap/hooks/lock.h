/* lock.h - the one lock on all that the library knows of its process. Never call the driver under
 * it. A forked child starts with empty books, since it has none of its parent's GPU memory. */
#pragma once
#include "base/macros.h"

int lock_acquire(void);
void lock_release(const int *held);

/* Until the end of the block. */
#define HOLD_LOCK AUTO(lock_release) __attribute__((unused)) const int held_ = lock_acquire()
