/* sweep.h - the file of `submit --each`: one shell command a line. */
#pragma once
#include "base/error.h"
#include "base/json.h"

/* The commands, as an array of strings, less blank lines and comments. The path "-" is standard
 * input. Errors name the file. */
json_t *sweep_read(const char *path, struct error *err);
