/* flags.h - a request as the command line spells it. */
#pragma once
#include "base/text.h"
#include "request/request.h"

/* `name` has no dashes. `value` is NULL for a switch. */
struct flag {
    const char *name, *value;
};

enum flag_kind { FLAG_UNKNOWN, FLAG_SWITCH, FLAG_VALUED };

/* Parsing, --help, completion and the man pages all follow from these. */
struct flag_rule {
    const char *name;
    const char *value; /* what it takes, such as "SIZE" or "on|off"; NULL for a switch */
    const char *help;
};

static inline enum flag_kind flag_rule_kind(const struct flag_rule *rule)
{
    return !rule ? FLAG_UNKNOWN : rule->value ? FLAG_VALUED : FLAG_SWITCH;
}

enum flag_kind request_flag_kind(const char *name);

/* Each of a request's flags in turn, then NULL. */
const struct flag_rule *request_flag_at(size_t index);

/* Changes the request's first group by `flags`, then checks the whole. A flag that may be repeated
 * replaces what the request had, and adds to its own earlier uses. */
MUST_USE int request_apply_flags(struct request *request, const struct flag *flags, size_t count,
                                 struct error *err);

/* Adds the flags that would ask for `request`, quoted for a shell. Groups are split by " + ". */
void request_describe(const struct request *request, struct text *text);
