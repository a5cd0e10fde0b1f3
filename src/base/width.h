/* width.h - the columns that printable UTF-8 takes on a terminal, whatever the locale. */
#pragma once
#include "base/text.h"

size_t string_width(const char *string);

/* The length in bytes of the longest beginning of `string` that takes at most `width` columns. */
size_t string_span(const char *string, size_t width);

/* As string_span, but if `string` does not fit, breaks at the last space that does. */
size_t string_break(const char *string, size_t width);

/* Adds `string`, or if it is wider than `width`, as much as fits before "...". */
void text_add_cut(struct text *text, const char *string, size_t width);
