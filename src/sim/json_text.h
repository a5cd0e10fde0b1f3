/* json_text.h - JSON that a person typed, or copied from a terminal. */
#pragma once
#include "base/json.h"

/* Reads the value that `text` starts with, on line `first_line` of its file. An error names the
 * line, and the slip if it is a usual one. */
json_t *json_text_read(const char *text, size_t first_line, struct error *err);
