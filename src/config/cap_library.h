/* cap_library.h - finds the library that `shares: {enforce: cap}` calls for. */
#pragma once
#include <stdbool.h>

#include "base/error.h"

/* The library's absolute path, which the caller frees. The loader skips a preload that it cannot
 * open and runs the program uncapped, so this fails unless the path is usable: with `for_all`, by
 * every user. */
char *cap_library_find(bool for_all, struct error *err);
