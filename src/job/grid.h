/* grid.h - a sweep over every combination of some parameters, and the {NAME}s that stand for them.
 */
#pragma once

#include "base/error.h"
#include "base/json.h"
#include "base/strings.h"
#include "base/text.h"
#include "job/id.h"

#define GRID_MAX_NAMES 32
#define GRID_VALUE_MAX_BYTES 4096

/* Zero is no grid. Its members are numbered from 1, with the last parameter varying fastest. */
struct grid {
    struct parameter {
        char *name;
        struct strings values;
    } * parameters;
    size_t count;
};

void grid_clear(struct grid *grid);
#define AUTO_GRID AUTO(grid_clear)
/* Fills the empty `copy`. */
void grid_copy(struct grid *copy, const struct grid *grid);
/* Adds a parameter from "NAME=A,B,...". */
MUST_USE int grid_add(struct grid *grid, const char *text, struct error *err);
int64_t grid_size(const struct grid *grid);
/* As a list of what grid_add reads, or NULL for no grid. */
json_t *grid_to_json(const struct grid *grid);
MUST_USE int grid_from_json(struct grid *grid, const json_t *json, struct error *err);
/* One member's {NAME: VALUE}. */
json_t *grid_parameters_to_json(const struct grid *grid, int index);

/* Adds `template` with each {NAME} replaced by that member's value. `more`, unless NULL, is other
 * names and their values in turn. Any other braces are text. */
void grid_expand(const struct grid *grid, int index, const struct strings *more,
                 const char *template, struct text *text);
/* The most bytes that grid_expand can add for any member, given no `more`. */
size_t grid_expanded_bytes(const struct grid *grid, const char *template);
