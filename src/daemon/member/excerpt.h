/* excerpt.h - reads a piece of a file that a user has named, in a child that has become them. So
 * the daemon lends none of its rights, and a file server that has gone holds it up for only a
 * second. */
#pragma once
#include "base/error.h"
#include "base/json.h"
#include "base/text.h"

/* Adds up to `most` bytes from `offset`, and returns the file's size, which is 0 unless it is a
 * regular one. `user` is as call_user gives it, or NULL for the daemon's own. */
MUST_USE int64_t excerpt_read(const json_t *user, const char *path, int64_t offset, size_t most,
                              struct text *bytes, struct error *err);
