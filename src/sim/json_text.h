/* json_text.h - JSON that a person typed, or copied from a terminal. */
#pragma once
#include "base/json.h"

/* Reads the value that starts `text`, at `first_line` of its file. Errors name the line. */
json_t *json_text_read(const char *text, size_t first_line, struct error *err);
