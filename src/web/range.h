/* range.h - the Range header. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

/* Zero asks for everything. */
struct range {
    bool is_partial;
    int64_t first; /* or UNKNOWN for the last `length` bytes */
    int64_t length;
};

/* Reads bytes=A-B, bytes=A- or bytes=-N. Anything else, NULL too, asks for everything, as RFC 9110
 * allows. */
struct range range_parse(const char *header);

/* The bytes that it has of a file of this size, from *first up to *end. False if it begins past
 * them all. */
bool range_apply(struct range range, int64_t size, int64_t *first, int64_t *end);
