/* fields.h - checked reading of a JSON object, driven by a table of its keys. */
#pragma once
#include <stddef.h>

#include "base/error.h"
#include "base/json.h"

enum field_type {
    FIELD_INTEGER, /* into an int64_t, from 0 to `limit`; null is UNKNOWN */
    FIELD_STRING,  /* into an array of `limit` chars; null is "" */
    FIELD_BOOL,
    FIELD_OTHER, /* for `read` */
};

struct field {
    const char *key;
    size_t offset;
    int64_t limit;
    int (*read)(void *target, const json_t *value, struct error *err);
    enum field_type type;
    bool required;
};

#define INTEGER_AT(owner, name, most) \
    .type = FIELD_INTEGER, .offset = offsetof(owner, name), .limit = (most)
#define STRING_AT(owner, name) \
    .type = FIELD_STRING, .offset = offsetof(owner, name), .limit = sizeof(((owner *)0)->name)
#define BOOL_AT(owner, name) .type = FIELD_BOOL, .offset = offsetof(owner, name)
#define READ_BY(function) .type = FIELD_OTHER, .read = (function)

/* Reads the fields that `object` has into `target`, in the table's order. A key that is not in the
 * table is an error, except "description". Errors name the key. */
MUST_USE int fields_read(const json_t *object, const struct field *fields, size_t count,
                         void *target, struct error *err);

MUST_USE int value_to_integer(const json_t *value, int64_t max, int64_t *integer,
                              struct error *err);

/* Fails with "expected WANTED, but found VALUE". */
int value_reject(const json_t *value, const char *wanted, struct error *err);
