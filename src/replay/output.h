/* output.h - what both kinds of replay write: files, and figures as JSON. */
#pragma once
#include "base/json.h"
#include "base/text.h"

/* Outputs are opened before the replay, so that a bad path fails at once. `path` may be NULL, and
 * must not be any of `inputs`, which ends with NULL. */
MUST_USE int output_open(const char *path, const char *const *inputs, int *fd, struct error *err);

/* Writes `contents`, empties it, and closes the file. */
MUST_USE int output_finish(const char *path, int *fd, struct text *contents, struct error *err);

/* Null for NAN. */
json_t *json_figure(double value);

/* Adds the only one of `runs`, or for several {"runs": [...]}. It takes over `runs`. */
void runs_add_json(json_t *runs, struct text *out);
