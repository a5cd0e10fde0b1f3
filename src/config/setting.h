/* setting.h - reads a YAML mapping into a struct, by a table of its keys. */
#pragma once
#include <stddef.h>

#include "config/yaml.h"

/* Reads `node` into `target`. Its errors need not name the line or the key. */
typedef int setting_reader(const json_t *node, void *target, struct error *err);

/* A table of these ends with a NULL key. */
struct setting {
    const char *key;
    size_t offset; /* of the field in the struct */
    setting_reader *read;
    const struct setting *section; /* instead of `read`, for a nested mapping */
};

/* Keys match in any letter case. An empty value keeps the default. An error names the innermost
 * line and key, and for an unknown key lists the known ones. */
MUST_USE int settings_read(const json_t *node, const struct setting *table, void *target,
                           struct error *err);

/* The text of a scalar, or NULL with an error. */
const char *setting_scalar(const json_t *node, struct error *err);

setting_reader setting_bool;     /* bool */
setting_reader setting_count;    /* int64_t, from 0 */
setting_reader setting_duration; /* int64_t seconds */
setting_reader setting_period;   /* as setting_duration, but at least one second */
setting_reader setting_size;     /* int64_t MiB */
setting_reader setting_command;  /* struct strings: an argv from a list, or a line for the shell */
setting_reader setting_string;   /* char *, which replaces and frees the default */
setting_reader setting_strings;  /* struct strings, from a list or one scalar */
