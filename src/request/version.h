/* version.h - dotted version numbers, and ranges of them such as ">= 550, < 600". */
#pragma once
#include <stdbool.h>
#include <stddef.h>

#define VERSION_MAX_PARTS 6

struct version {
    long parts[VERSION_MAX_PARTS]; /* those not written are 0 */
    size_t count;
};

/* Reads the whole of `text`: numbers split by dots, perhaps after a "v". */
bool version_parse(const char *text, struct version *version);

/* Negative, zero or positive, as strcmp. */
int version_compare(const struct version *a, const struct version *b);

/* A range is terms split by commas, each a version after =, !=, <, <=, >, >=, ~> or nothing. */
bool version_range_valid(const char *range);
bool version_in_range(const struct version *version, const char *range);
