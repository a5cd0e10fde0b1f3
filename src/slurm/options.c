#include "slurm/options.h"

#include <ctype.h>
#include <getopt.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/spelling.h"
#include "base/text.h"
#include "batch/script.h"
#include "request/request.h"
#include "slurm/option_table.h"

/* getopt_long gives a rule's place in the table plus this. */
#define FIRST_RULE 256

#define ANY_COMMAND (SLURM_SBATCH | SLURM_SALLOC | SLURM_SRUN)

static const struct slurm_option_rule *find_rule(const char *name, int commands)
{
    for (const struct slurm_option_rule *rule = slurm_option_rules; rule->name; rule++) {
        if ((rule->flags & commands) && string_equal(rule->name, name))
            return rule;
    }
    return NULL;
}

static bool has_flag(const char *name, int flag)
{
    const struct slurm_option_rule *rule = find_rule(name, ANY_COMMAND);
    return rule && (rule->flags & flag);
}

bool slurm_option_schedules(const char *name)
{
    return has_flag(name, SLURM_SCHEDULES);
}

bool slurm_option_is_for_jobs(const char *name)
{
    return has_flag(name, SLURM_FOR_JOBS);
}

bool slurm_option_is_ignored(const char *name)
{
    const struct slurm_option_rule *rule = find_rule(name, SLURM_SRUN);
    return rule && rule->ignored;
}

/* Those two are in the job's environment and its script. */
bool slurm_option_is_stored(const char *name)
{
    return !string_equal(name, "export") && !string_equal(name, "wrap");
}

static void set_option(struct batch_options *options, const char *name, const char *value, int line,
                       struct batch_diagnostics *diags)
{
    const struct batch_option *old = batch_option_find(options, name);
    if (old && line > 0 && !string_equal(old->value, value))
        batch_warn(diags, old->line, "--%s '%.80s' is replaced by '%.80s' on line %d", name,
                   old->value, value, line);
    if (string_equal(name, "requeue") || string_equal(name, "no-requeue"))
        batch_options_remove(options,
                             batch_option_find(options, *name == 'r' ? "no-requeue" : "requeue"));
    batch_options_set(options, name, value, line, diags);
}

void slurm_options_merge(struct batch_options *options, const struct batch_options *later,
                         struct batch_diagnostics *diags)
{
    for (size_t i = 0; i < later->count; i++)
        set_option(options, later->items[i].name, later->items[i].value, later->items[i].line,
                   diags);
}

/* One command's options, as getopt_long takes them. */
struct syntax_tables {
    struct text letters;
    struct option *longs;
    size_t count;
};

static void syntax_tables_clear(struct syntax_tables *tables)
{
    text_clear(&tables->letters);
    free(tables->longs);
}

static bool is_optional(const char *value)
{
    return value && *value == '[' && strchr(value, ']') == value + strlen(value) - 1;
}

static struct syntax_tables syntax_of(enum slurm_command command)
{
    struct syntax_tables tables = {0};
    text_add(&tables.letters, "+:");
    for (const struct slurm_option_rule *rule = slurm_option_rules; rule->name; rule++) {
        int argument = !rule->value               ? no_argument
                       : is_optional(rule->value) ? optional_argument
                                                  : required_argument;
        if (!(rule->flags & (int)command))
            continue;
        *ARRAY_PUSH(tables.longs, tables.count) = (struct option){
            rule->name, argument, NULL, FIRST_RULE + (int)(rule - slurm_option_rules)};
        if (rule->letter)
            text_addf(&tables.letters, "%c%.*s", rule->letter, argument, "::");
    }
    ARRAY_PUSH(tables.longs, tables.count);
    return tables;
}

static const struct slurm_option_rule *rule_of(int found, enum slurm_command command)
{
    if (found >= FIRST_RULE)
        return &slurm_option_rules[found - FIRST_RULE];
    for (const struct slurm_option_rule *rule = slurm_option_rules; found && rule->name; rule++) {
        if (rule->letter == found && (rule->flags & (int)command))
            return rule;
    }
    return NULL;
}

static void refuse_word(const char *word, enum slurm_command command, int line,
                        struct batch_diagnostics *diags)
{
    AUTO_FREE char *typed = xstrndup(word, strcspn(word, "="));
    struct spelling spelling = {.typed = string_equal(typed, "--workdir") ? "--chdir" : typed};
    size_t begun = 0;
    for (const struct slurm_option_rule *rule = slurm_option_rules; rule->name; rule++) {
        AUTO_FREE char *name = xasprintf("--%s", rule->name);
        begun += (rule->flags & (int)command) && string_starts(name, typed);
        if ((rule->flags & (int)command) && rule->help)
            spelling_offer(&spelling, name);
    }
    batch_refuse(diags, line, "%s option '%.80s'%s", begun > 1 ? "ambiguous" : "unrecognized",
                 typed, spelling_hint(&spelling).text);
}

int slurm_options_parse(struct batch_options *options, enum slurm_command command, int argc,
                        char **argv, int line, struct batch_diagnostics *diags)
{
    AUTO(syntax_tables_clear) struct syntax_tables tables = syntax_of(command);
    optind = 0;
    for (int found;
         (found = getopt_long(argc, argv, tables.letters.data, tables.longs, NULL)) != -1;) {
        bool failed = found == '?' || found == ':';
        const struct slurm_option_rule *rule = rule_of(failed ? optopt : found, command);
        if (!failed) {
            set_option(options, rule->same_as ? rule->same_as : rule->name, optarg ? optarg : "",
                       line, diags);
            continue;
        }
        if (rule)
            batch_refuse(diags, line, "--%s %s", rule->name,
                         found == ':' ? "needs a value" : "takes no value");
        else if (optopt)
            batch_refuse(diags, line, "unrecognized option '-%c'", optopt);
        else
            refuse_word(argv[optind - 1], command, line, diags);
        return argc;
    }
    return optind;
}

void slurm_options_from_environment(struct batch_options *options, enum slurm_command command,
                                    struct batch_diagnostics *diags)
{
    const char *prefix = command == SLURM_SBATCH   ? "SBATCH"
                         : command == SLURM_SALLOC ? "SALLOC"
                                                   : "SLURM";
    for (const struct slurm_option_rule *rule = slurm_option_rules; rule->name; rule++) {
        AUTO_FREE char *name = rule->variable && (rule->flags & (int)command)
                                   ? xasprintf("%s_%s", prefix, rule->variable)
                                   : NULL;
        const char *value = name ? getenv(name) : NULL;
        bool is_switch = !rule->value || is_optional(rule->value);
        static const char *const yeses[] = {"1", "yes", "true"};
        if (value &&
            (is_switch ? !string_equal(value, "0") && strcasecmp(value, "no") != 0 : *value))
            set_option(options, rule->name,
                       !rule->value ||
                               (is_switch && string_index(yeses, ARRAY_LEN(yeses), value) >= 0)
                           ? ""
                           : value,
                       BATCH_COMMAND_LINE, diags);
    }
}

/* Unlike a shell, Slurm takes a '#' in the middle of a word for a comment too. */
static size_t length_before_comment(const char *text)
{
    const char *c = text;
    for (char quote = '\0'; *c && (quote || *c != '#'); c++) {
        if (*c == '\'' || *c == '"')
            quote = (char)(!quote ? *c : quote == *c ? '\0' : quote);
        c += *c == '\\' && quote != '\'' && c[1];
    }
    return (size_t)(c - text);
}

static void read_directive(const char *text, int line, struct batch_diagnostics *diags,
                           void *options)
{
    AUTO_FREE char *uncommented = xstrndup(text, length_before_comment(text));
    AUTO_STRINGS struct strings words = {0};
    strings_add(&words, "sbatch");
    if (!batch_words_split(uncommented, &words, NULL)) {
        batch_refuse(diags, line, "a quote is not closed");
        return;
    }
    batch_warn_of_curly_quotes(uncommented, NULL, line, diags);
    int used =
        slurm_options_parse(options, SLURM_SBATCH, (int)words.count, words.items, line, diags);
    const char *stray = words.items[used];
    if (stray && (strcasecmp(stray, "hetjob") == 0 || strcasecmp(stray, "packjob") == 0))
        batch_refuse(diags, line, "heterogeneous jobs are not supported");
    else if (stray)
        batch_refuse(diags, line, "Invalid directive found in batch script: '%.80s' %s", stray,
                     batch_dash_length(stray) > 1 ? "has an en dash or the like in place of '-'"
                                                  : "is not an option");
}

void slurm_directives_read(const char *script, struct batch_options *options,
                           struct batch_diagnostics *diags)
{
    static const struct batch_header_rules rules = {
        "#SBATCH", "Slurm", false, "#PBS", "#PBS lines are for qsub, and sbatch ignores them here"};
    batch_directives_read(script, &rules, read_directive, options, diags);
}

void slurm_options_judge(const struct batch_options *options, enum slurm_command command,
                         struct batch_diagnostics *diags)
{
    for (size_t place = 0; place < options->count; place++) {
        const struct batch_option *option = &options->items[place];
        const struct slurm_option_rule *rule = find_rule(option->name, (int)command);
        /* Some turn off what is never on here. */
        bool asks_nothing = string_equal(option->value, "none") ||
                            string_equal(option->value, "no") ||
                            string_equal(option->value, "disable-binding");
        if (rule && string_equal(rule->name, "kill-on-invalid-dep"))
            asks_nothing = string_equal(option->value, "yes");
        if (rule && rule->refused)
            batch_refuse(diags, option->line, "--%s is not supported: %s", option->name,
                         rule->refused);
        else if (rule && rule->ignored && !asks_nothing)
            batch_warn(diags, option->line, "--%s is ignored: %s", option->name, rule->ignored);
    }
}

int slurm_option_refuse(const struct batch_option *option, const struct error *err,
                        struct batch_diagnostics *diags)
{
    return batch_refuse(
        diags, option->line, "Invalid --%s specification: %s%s", option->name, err->text,
        option->line > 0 && strchr(option->value, '$') ? " (sbatch expands no variables)" : "");
}

int slurm_option_count(const struct batch_options *options, const char *name, int64_t least,
                       int64_t *count, struct batch_diagnostics *diags)
{
    const struct batch_option *option = batch_option_find(options, name);
    struct error err;
    if (option && integer_parse(option->value + (*option->value == '+'), least, REQUEST_MAX_TASKS,
                                count, &err) < 0)
        return slurm_option_refuse(option, &err, diags);
    return 0;
}

void slurm_options_print(enum slurm_command command)
{
    puts("Flags:");
    for (const struct slurm_option_rule *rule = slurm_option_rules; rule->name; rule++) {
        if (!rule->help || !(rule->flags & (int)command))
            continue;
        AUTO_TEXT struct text term = {0};
        text_addf(&term, "--%s", rule->name);
        if (rule->value && !is_optional(rule->value))
            text_addf(&term, " %s", rule->value);
        printf("  %-27s  %s", term.data, rule->help);
        if (rule->letter)
            printf("; also -%c", rule->letter);
        putchar('\n');
    }
    putchar('\n');
}
