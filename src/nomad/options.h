/* options.h - the plugin's `config` block. docs/nomad.md describes each key. */
#pragma once
#include "base/error.h"
#include "base/json.h"

#define SHARES_MAX 32

/* The shortest interval between queries of the driver, whatever is configured. */
#define PERIOD_MIN_MS 100

enum grouping { GROUPING_POOLED, GROUPING_MODEL };

struct options {
    bool enabled;
    struct strings ignored_ids;
    int64_t fingerprint_period_ms;
    enum grouping grouping;
    bool publish_id_lists;
    struct strings shared_ids;
    int64_t shares_per_gpu;
    char *state_folder; /* or NULL */
};

/* A table of these ends with a NULL key. */
struct option_key {
    const char *key;
    const char *type; /* as HCL writes it */
    size_t offset;
    int (*read)(const json_t *value, void *target, struct error *err);
};

extern const struct option_key option_keys[];

/* `values` is an object; a key that is absent or null has its default. Errors name the key. */
struct options *options_from_json(json_t *values, struct error *err);

/* The same object as Nomad sends it. No bytes at all give the defaults. */
struct options *options_from_msgpack(const void *bytes, size_t length, struct error *err);

/* Sets a key of such an object from the text of a command line: lists are split by commas. */
MUST_USE int options_assign(json_t *values, const char *key, const char *text, struct error *err);

void options_free(struct options *options);

const char *grouping_name(enum grouping grouping);
MUST_USE int grouping_parse(const char *text, enum grouping *grouping, struct error *err);
