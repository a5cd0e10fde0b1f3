/* books.h - the one lock on all that the library knows of its process. Never call the driver under
 * it. A forked child starts with empty books, since it has none of its parent's GPU memory. */
#pragma once
#include "base/macros.h"

int books_lock(void);
void books_unlock(const int *held);

/* Until the end of the block. */
#define HOLD_BOOKS AUTO(books_unlock) __attribute__((unused)) const int held_ = books_lock()
