/* options.h - gpulot-kube's flags, the variables that stand for them, and NVIDIA's config file.
 *
 * A flag beats a variable, which beats the file. docs/kubernetes.md describes each. */
#pragma once
#include <stdio.h>

#include "kube/common/option_values.h"

/* `words` are those after the verb, ended by NULL. Clear the options even after a failure. */
MUST_USE int kube_options_read(struct kube_options *options, enum kube_verb verb, char **words,
                               struct error *err);
void kube_options_clear(struct kube_options *options);

/* Lists the verb's flags. */
void kube_options_describe(enum kube_verb verb, FILE *out);
