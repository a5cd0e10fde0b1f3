/* options.h - a job's options, from a command line or a script, as one list of settings. */
#pragma once
#include "base/json.h"
#include "batch/diagnostics.h"

#define BATCH_OPTIONS_MOST 2000

/* The dialect chooses the names. `value` is "" for a switch, and may be NULL. */
struct batch_option {
    char *name, *value;
    int line;
};

/* Zero is empty. Names are unique, and in the order in which they were last set. */
struct batch_options {
    struct batch_option *items;
    size_t count;
};

/* Replaces any earlier value. */
void batch_options_set(struct batch_options *options, const char *name, const char *value, int line,
                       struct batch_diagnostics *diags);

/* `option` is one of `options`, or NULL. */
void batch_options_remove(struct batch_options *options, const struct batch_option *option);

/* NULL if it was not given. */
const struct batch_option *batch_option_find(const struct batch_options *options, const char *name);
const char *batch_option_value(const struct batch_options *options, const char *name);

/* For storing with a job. Only the options whose names pass `keeps` are written or read. */
typedef bool batch_option_test(const char *name);
json_t *batch_options_to_json(const struct batch_options *options, batch_option_test *keeps);
void batch_options_from_json(struct batch_options *options, const json_t *json,
                             batch_option_test *keeps);

void batch_options_clear(struct batch_options *options);
#define AUTO_OPTIONS AUTO(batch_options_clear)
