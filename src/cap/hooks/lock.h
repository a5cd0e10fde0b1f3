/* lock.h - the one lock on the library's state. Never call the driver while holding it. A forked
 * child starts with empty state, since it has none of its parent's GPU memory. */
#pragma once
#include "base/macros.h"

int lock_acquire(void);
void lock_release(const int *held);

/* Holds the lock until the end of the block. */
#define HOLD_LOCK AUTO(lock_release) __attribute__((unused)) const int held_ = lock_acquire()
