/* parameters.h - a URL's query, and its parameters as the flags of a command. */
#pragma once
#include "base/arguments.h"
#include "base/strings.h"

#define PARAMETERS_MOST 64

/* Zero is none. */
struct parameters {
    struct strings names, values; /* a name that has no '=' has the value "" */
};

/* `query` is what follows the '?', or NULL. Clear *parameters even after a failure. */
MUST_USE int parameters_parse(struct parameters *parameters, const char *query, struct error *err);
void parameters_clear(struct parameters *parameters);
#define AUTO_PARAMETERS AUTO(parameters_clear)

/* The last value given, or NULL. */
const char *parameters_get(const struct parameters *parameters, const char *name);

/* Adds a word for each but `token`: --NAME=VALUE; or for a switch --NAME if its value is "", "true"
 * or "1", and nothing if it is "false" or "0". A name that `syntax` lacks is refused. */
MUST_USE int parameters_to_words(const struct parameters *parameters, const struct syntax *syntax,
                                 struct strings *words, struct error *err);
