/* constraint.h - 'ATTR OP VALUE', as --where and --prefer take it. */
#pragma once
#include "base/error.h"
#include "inventory/attribute.h"

#define CONSTRAINT_MAX_BYTES 4096

struct constraint;

/* NULL for an unknown attribute or operator, or a value that does not suit them. */
struct constraint *constraint_parse(const char *text, struct error *err);
void constraint_free(struct constraint *constraint);

/* What constraint_parse was given. */
const char *constraint_text(const struct constraint *constraint);

const struct attribute *constraint_attribute(const struct constraint *constraint);

/* Of a card, or of its MIG slice unless `slice` is NULL. */
bool constraint_holds(const struct constraint *constraint, const struct node *node,
                      const struct gpu *gpu, const struct mig_slice *slice);
