/* constraint.h - 'ATTR OP VALUE', as --where and --prefer take it. */
#pragma once
#include "base/error.h"
#include "base/text.h"
#include "inventory/attribute.h"

#define CONSTRAINT_MAX_BYTES 4096

struct constraint;

/* NULL for an unknown attribute or operator, or a value that does not suit them. */
struct constraint *constraint_parse(const char *text, struct error *err);
void constraint_free(struct constraint *constraint);

/* The text that constraint_parse was given. */
const char *constraint_text(const struct constraint *constraint);

/* Whether the constraint tests a host and not a card. The calls below then take a NULL `gpu`. */
bool constraint_is_on_host(const struct constraint *constraint);

/* Adds "fails 'TEST': its ATTRIBUTE is VALUE". */
void constraint_explain(const struct constraint *constraint, const struct node *node,
                        const struct gpu *gpu, const struct mig_slice *slice, struct text *words);

/* Tests the card, or its MIG slice if `slice` is not NULL. */
bool constraint_holds(const struct constraint *constraint, const struct node *node,
                      const struct gpu *gpu, const struct mig_slice *slice);
