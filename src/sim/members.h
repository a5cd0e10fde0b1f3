/* members.h - checked reading of a JSON object, driven by a table of its keys. */
#pragma once
#include <stddef.h>

#include "base/error.h"
#include "base/json.h"

enum member_type {
    MEMBER_INTEGER, /* into an int64_t, from 0 to `limit`; null is UNKNOWN */
    MEMBER_STRING,  /* into an array of `limit` chars; null is "" */
    MEMBER_BOOL,
    MEMBER_OTHER, /* for `read` */
};

struct member {
    const char *key;
    size_t offset;
    int64_t limit;
    int (*read)(void *target, const json_t *value, struct error *err);
    enum member_type type;
    bool required;
};

#define INTEGER_AT(owner, field, most) \
    .type = MEMBER_INTEGER, .offset = offsetof(owner, field), .limit = (most)
#define STRING_AT(owner, field) \
    .type = MEMBER_STRING, .offset = offsetof(owner, field), .limit = sizeof(((owner *)0)->field)
#define BOOL_AT(owner, field) .type = MEMBER_BOOL, .offset = offsetof(owner, field)
#define READ_BY(function) .type = MEMBER_OTHER, .read = (function)

/* Reads the members that `object` has into `target`, in the table's order. Any key that is not in
 * the table is an error, but for "description". Errors name the key. */
MUST_USE int members_read(const json_t *object, const struct member *members, size_t count,
                          void *target, struct error *err);

MUST_USE int value_to_integer(const json_t *value, int64_t max, int64_t *integer,
                              struct error *err);

/* Fails with "expected WANTED, but found VALUE". */
int value_reject(const json_t *value, const char *wanted, struct error *err);
