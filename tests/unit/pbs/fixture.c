#include "fixture.h"

#include "base/alloc.h"
#include "pbs/directives.h"
#include "unit.h"

void trial_run(struct trial *trial, const char *yaml, const char *script, const char *command_line)
{
    struct error err;
    *trial = (struct trial){.config = config_parse(yaml, &err)};
    if (!trial->config)
        fail_msg("%s", err.text);
    AUTO_OPTIONS struct batch_options options = {0};
    AUTO_STRINGS struct strings words = {0};
    assert_true(batch_words_split(command_line, &words, NULL));
    pbs_directives_read(script, "#PBS", &options, &trial->diags);
    pbs_options_parse(&options, words.items, BATCH_COMMAND_LINE, NULL, &trial->diags);
    struct batch_context context = {&trial->config->pbs, "box", "box", "guest", 1800000000};
    pbs_plan_make(&trial->plan, &options, &context, &trial->diags);
    trial->warnings = strings_join(&trial->diags.warnings, "\n");
    trial->errors = strings_join(&trial->diags.errors, "\n");
}

void trial_clear(struct trial *trial)
{
    config_free(trial->config);
    batch_plan_clear(&trial->plan);
    batch_diagnostics_clear(&trial->diags);
    free(trial->warnings);
    free(trial->errors);
}
