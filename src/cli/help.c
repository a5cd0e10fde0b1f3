#include "cli/help.h"

#include <stdio.h>

#include "base/alloc.h"
#include "base/help.h"

static void add_flag(struct text *text, const struct flag_rule *rule)
{
    AUTO_FREE char *name = xasprintf("--%s", rule->name);
    help_add_entry(text, name, rule->value, rule->help);
}

static void add_flags(struct text *text, const struct syntax *syntax)
{
    if (syntax->options[0])
        text_add(text, "\nFlags:\n");
    for (size_t i = 0; i < ARRAY_LEN(syntax->options); i++) {
        for (const struct flag_rule *rule = syntax->options[i]; rule && rule->name; rule++)
            add_flag(text, rule);
    }
    if (!syntax->request_flags)
        return;
    text_add(text, "\nRequest:\n");
    for (size_t i = 0; request_flag_at(i); i++)
        add_flag(text, request_flag_at(i));
}

void verb_print_help(const struct verb *verb)
{
    AUTO_TEXT struct text text = {0};
    text_addf(&text, "Usage: gpulot %s %s\n  %s\n", verb->name, verb->synopsis, verb->summary);
    if (verb->details)
        text_addf(&text, "\n%s", verb->details);
    add_flags(&text, &verb->syntax);
    if (verb->examples)
        text_addf(&text, "\nExamples:\n%s", verb->examples);
    fputs(text_get(&text), stdout);
}
