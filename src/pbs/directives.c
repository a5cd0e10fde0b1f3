#include "pbs/directives.h"

#include <ctype.h>

#include "base/alloc.h"

static bool has_option(const char *comment)
{
    for (const char *dash = comment; (dash = strchr(dash + 1, '-'));) {
        if (isspace((unsigned char)dash[-1]) && isalpha((unsigned char)dash[1]))
            return true;
    }
    return false;
}

static void read_directive(const char *text, int line, struct batch_diagnostics *diags,
                           void *options)
{
    AUTO_STRINGS struct strings words = {0};
    const char *comment = NULL;
    if (!batch_words_split(text, &words, &comment)) {
        batch_refuse(diags, line, "a quote is not closed");
        return;
    }
    if (comment && has_option(comment))
        batch_warn(diags, line,
                   "'%.80s' is taken as a comment, although Torque would read the option in it",
                   comment);
    batch_warn_of_curly_quotes(text, comment, line, diags);
    pbs_options_parse(options, words.items, line, NULL, diags);
}

void pbs_directives_read(const char *script, const char *prefix, struct batch_options *options,
                         struct batch_diagnostics *diags)
{
    const struct batch_header_rules rules = {
        prefix, "Torque", true, "#SBATCH",
        "#SBATCH lines are for Slurm's sbatch, and qsub ignores them"};
    batch_directives_read(script, &rules, read_directive, options, diags);
}

const char *pbs_directive_prefix(const char *given)
{
    const char *prefix = given ? given : getenv("PBS_DPREFIX");
    return prefix ? prefix : "#PBS";
}
