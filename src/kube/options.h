/* options.h - gpulot-kube's flags, the variables that stand for them, and NVIDIA's config file.
 *
 * A flag beats a variable, which beats the file. docs/kubernetes.md describes each. */
#pragma once
#include "base/arguments.h"
#include "kube/common/option_values.h"

/* One verb's flags, as the parser takes them. */
struct kube_syntax {
    struct syntax syntax;
    struct flag_rule *rules;
    struct strings strings; /* that the rules point to */
};

void kube_syntax_make(struct kube_syntax *syntax, enum kube_verb verb);
void kube_syntax_clear(struct kube_syntax *syntax);

/* `arguments` were parsed with the verb's syntax. Clear the options even after a failure. */
MUST_USE int kube_options_read(struct kube_options *options, enum kube_verb verb,
                               const struct arguments *arguments, struct error *err);
void kube_options_clear(struct kube_options *options);
