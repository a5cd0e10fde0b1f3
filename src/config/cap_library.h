/* cap_library.h - finds the library that `shares: {enforce: cap}` calls for. */
#pragma once
#include <stdbool.h>

#include "base/error.h"

/* Its absolute path, which the caller frees. The loader skips a preload that it cannot open and
 * runs the program uncapped, so this fails unless the path will do: with `for_all`, for any user.
 */
char *cap_library_find(bool for_all, struct error *err);
