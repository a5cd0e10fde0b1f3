#include "base/arguments.h"

#include <strings.h>

#include "base/alloc.h"
#include "base/spelling.h"
#include "base/text.h"
#include "base/units.h"

static const struct flag_rule help_rule = {"help", NULL, ""};

/* Numbers all of a syntax's rules: its options, --help, then the request's. NULL past the last. */
static const struct flag_rule *rule_at(const struct syntax *syntax, size_t index, bool *of_request)
{
    *of_request = false;
    for (size_t i = 0; i < ARRAY_LEN(syntax->options); i++) {
        for (const struct flag_rule *rule = syntax->options[i]; rule && rule->name; rule++) {
            if (index-- == 0)
                return rule;
        }
    }
    if (index-- == 0)
        return &help_rule;
    *of_request = true;
    return syntax->request_flags ? syntax->request_flags(index) : NULL;
}

static const char *long_name(const struct syntax *syntax, const char *word)
{
    static const char *const aliases[][2] = {
        {"-f", "follow"}, {"-n", "tail"}, {"-a", "all"}, {"-h", "help"}};
    for (size_t i = 0; i < ARRAY_LEN(aliases); i++) {
        if (string_equal(word, aliases[i][0]))
            return aliases[i][1];
    }
    return string_starts(word, "--") ? word + 2 : syntax->style == FLAGS_GO ? word + 1 : "";
}

bool flags_contain(const struct flag_rule *flags, const char *name)
{
    while (flags && flags->name && !string_equal(flags->name, name))
        flags++;
    return flags && flags->name;
}

static const struct flag_rule *find_rule(const struct syntax *syntax, const char *word,
                                         bool *of_request)
{
    const char *name = long_name(syntax, word);
    size_t length = strcspn(name, "="), matches = 0, match = 0;
    const struct flag_rule *rule = NULL;
    for (size_t i = 0; length && (rule = rule_at(syntax, i, of_request)); i++) {
        if ((syntax->style == FLAGS_GO ? strncasecmp : strncmp)(rule->name, name, length) != 0)
            continue;
        if (!rule->name[length])
            return rule;
        if (flags_contain(syntax->unabbreviated, rule->name))
            continue;
        matches++;
        match = i;
    }
    return syntax->style == FLAGS_ABBREVIATED && matches == 1 ? rule_at(syntax, match, of_request)
                                                              : NULL;
}

bool syntax_takes(const struct syntax *syntax, const char *word)
{
    return find_rule(syntax, word, &(bool){false}) != NULL;
}

static int refuse_flag(const struct syntax *syntax, const char *word, struct error *err)
{
    AUTO_FREE char *typed = xstrndup(word, strcspn(word, "="));
    struct spelling spelling = {.typed = typed};
    const struct flag_rule *rule = NULL;
    for (size_t i = 0; (rule = rule_at(syntax, i, &(bool){false})); i++) {
        AUTO_FREE char *name = xasprintf("--%s", rule->name);
        if (rule->help)
            spelling_offer(&spelling, name);
    }
    return error_set(err, ERROR_INVALID, "unknown flag %.80s%s", syntax->secret ? typed : word,
                     spelling_hint(&spelling).text);
}

/* Reads the flag at **cursor, and leaves *cursor at its last word. */
static int read_flag(struct arguments *arguments, const struct syntax *syntax, char ***cursor,
                     struct error *err)
{
    const char *word = **cursor, *next = (*cursor)[1], *equals = strchr(word, '=');
    bool of_request = false, exact = syntax->style == FLAGS_EXACT;
    const struct flag_rule *rule = find_rule(syntax, word, &of_request);
    if (!rule) {
        arguments->unknown_flag = word;
        return refuse_flag(syntax, word, err);
    }
    if (rule == &help_rule) {
        arguments->help = true;
        return 0;
    }
    if (!rule->value && equals && syntax->style != FLAGS_GO)
        return error_set(err, ERROR_INVALID, "--%s takes no value", rule->name);
    struct flag flag = {rule->name, equals ? equals + 1 : NULL};
    if (rule->value && !equals && next && !(exact && string_starts(next, "--")))
        flag.value = *++*cursor;
    if (rule->value && (!flag.value || (exact && !*flag.value)))
        return error_set(err, ERROR_INVALID, "--%s needs a value", rule->name);
    if (of_request)
        *ARRAY_PUSH(arguments->request, arguments->request_count) = flag;
    else
        *ARRAY_PUSH(arguments->options, arguments->option_count) = flag;
    return 0;
}

int arguments_parse(struct arguments *arguments, const struct syntax *syntax, char **argv,
                    struct error *err)
{
    for (bool flags_ended = false; *argv; argv++) {
        if (!flags_ended && string_equal(*argv, "--")) {
            flags_ended = true;
        } else if (!flags_ended && **argv == '-' && (*argv)[1]) {
            if (read_flag(arguments, syntax, &argv, err) < 0)
                return -1;
        } else {
            *ARRAY_PUSH(arguments->operands, arguments->operand_count) = *argv;
            flags_ended = flags_ended || syntax->command;
        }
    }
    arguments->operands = array_grow(arguments->operands, arguments->operand_count, sizeof(char *));
    if (arguments->help)
        return 0;
    if (arguments->operand_count < syntax->min_operands)
        return error_set(err, ERROR_INVALID, "%s is missing", syntax->operand);
    if (arguments->operand_count > syntax->max_operands && syntax->secret)
        return error_set(err, ERROR_INVALID, "there are too many words");
    if (arguments->operand_count > syntax->max_operands)
        return error_set(err, ERROR_INVALID, "unexpected argument '%.80s'",
                         arguments->operands[syntax->max_operands]);
    return 0;
}

void arguments_clear(struct arguments *arguments)
{
    free(arguments->options);
    free(arguments->request);
    free(arguments->operands);
}

static const struct flag *find_last(const struct arguments *arguments, const char *name)
{
    for (size_t i = arguments->option_count; i-- > 0;) {
        if (string_equal(arguments->options[i].name, name))
            return &arguments->options[i];
    }
    return NULL;
}

bool option_given(const struct arguments *arguments, const char *name)
{
    return find_last(arguments, name) != NULL;
}

const char *option_value(const struct arguments *arguments, const char *name)
{
    const struct flag *flag = find_last(arguments, name);
    return flag ? flag->value : NULL;
}

int option_integer(const struct arguments *arguments, const char *name, int64_t min, int64_t max,
                   int64_t *value, struct error *err)
{
    const char *text = option_value(arguments, name);
    return text && integer_parse(text, min, max, value, err) < 0 ? error_wrap(err, "--%s", name)
                                                                 : 0;
}
