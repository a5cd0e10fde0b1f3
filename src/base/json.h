/* json.h - our conventions on top of jansson: unknown is null, and any bytes can be a string. */
#pragma once
#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "base/strings.h"

/* The limit for one external document. Two bytes of text can take two hundred in memory. */
#define JSON_MAX_VALUES 500000

static inline void json_cleanup(json_t **value)
{
    json_decref(*value);
}
#define AUTO_JSON AUTO(json_cleanup)

/* Arguments and paths need not be UTF-8, but JSON must be. A stray byte B is carried as the
 * private-use character U+10FE00 + B, and json_to_bytes turns it back. NULL gives null. */
json_t *json_from_bytes(const char *bytes);

/* NULL unless `value` is a string. The caller frees the result. */
char *json_to_bytes(const json_t *value);

json_t *json_from_strings(const struct strings *list);

/* Adds the strings of `array`, which may be NULL. False if it is anything else. */
bool json_to_strings(const json_t *array, struct strings *list);

/* null for UNKNOWN. */
json_t *json_known(int64_t number);

/* null for NULL or "". */
json_t *json_nonempty(const char *bytes);

/* As 2026-01-31T23:59:59.000Z, or null for UNKNOWN. */
json_t *json_time(int64_t time_ms);

/* A member of `object`, or the fallback if it is absent or of another type. */
const char *json_get_string(const json_t *object, const char *key, const char *fallback);
int64_t json_get_integer(const json_t *object, const char *key, int64_t fallback);
bool json_get_bool(const json_t *object, const char *key);

/* json_to_bytes of a member. */
char *json_get_bytes(const json_t *object, const char *key);

/* As json_get_bytes, into `size` bytes and cut to fit; "" if the member is not a string. */
void json_copy_bytes(char *target, size_t size, const json_t *object, const char *key);
#define JSON_COPY_BYTES(array, object, key) json_copy_bytes((array), sizeof(array), (object), (key))

/* Refuses a text of more than JSON_MAX_VALUES values, without parsing it. */
MUST_USE int json_check_size(const char *text, size_t length, struct error *err);

/* On one line. The caller frees the result. */
char *json_compact(const json_t *value);
