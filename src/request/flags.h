/* flags.h - a request as the command line spells it. */
#pragma once
#include "base/arguments.h"
#include "base/text.h"
#include "request/request.h"

/* Each of a request's flags in turn, then NULL. */
const struct flag_rule *request_flag_at(size_t index);

/* Applies `flags` to the request's first group, then validates the request. A repeatable flag
 * replaces the request's old values, and its own uses add up. */
MUST_USE int request_apply_flags(struct request *request, const struct flag *flags, size_t count,
                                 struct error *err);

/* Adds the flags that would ask for `request`, quoted for a shell. Groups are split by " + ". */
void request_describe(const struct request *request, struct text *text);

/* Undoes the flag of that name, which has no dashes. */
MUST_USE int request_drop_flag(struct request *request, const char *name, struct error *err);
