/* pattern.h - users' regular expressions, limited to those that are cheap to compile and match. */
#pragma once
#include <regex.h>

#include "base/error.h"

/* The limit on a pattern's length once every repeat is expanded. */
#define PATTERN_MAX_ITEMS 256

/* POSIX extended syntax, with \d, \w, \s and a leading (?i). The caller calls regfree. */
MUST_USE int pattern_compile(const char *text, regex_t *compiled, struct error *err);
