#include "cli/arguments.h"

#include "base/alloc.h"
#include "base/spelling.h"

static const char *long_name(const char *word)
{
    static const char *const aliases[][2] = {
        {"-f", "follow"}, {"-n", "tail"}, {"-a", "all"}, {"-h", "help"}};
    for (size_t i = 0; i < ARRAY_LEN(aliases); i++) {
        if (string_equal(word, aliases[i][0]))
            return aliases[i][1];
    }
    return string_starts(word, "--") ? word + 2 : "";
}

static enum flag_kind option_kind(const struct syntax *syntax, const char *name)
{
    for (size_t i = 0; i < ARRAY_LEN(syntax->options); i++) {
        for (const struct flag_rule *rule = syntax->options[i]; rule && rule->name; rule++) {
            if (string_equal(rule->name, name))
                return flag_rule_kind(rule);
        }
    }
    return FLAG_UNKNOWN;
}

bool syntax_takes(const struct syntax *syntax, const char *word)
{
    const char *name_start = long_name(word);
    AUTO_FREE char *name = xstrndup(name_start, strcspn(name_start, "="));
    return option_kind(syntax, name) != FLAG_UNKNOWN ||
           (syntax->request_flags && request_flag_kind(name) != FLAG_UNKNOWN);
}

static void offer_flag(struct spelling *spelling, const char *name)
{
    AUTO_FREE char *word = xasprintf("--%s", name);
    spelling_offer(spelling, word);
}

static int refuse_flag(const struct syntax *syntax, const char *word, struct error *err)
{
    AUTO_FREE char *typed = xstrndup(word, strcspn(word, "="));
    if (syntax->request_flags && string_starts(typed, "--mem"))
        return error_set(err, ERROR_INVALID,
                         "unknown flag %.80s; --vram is a card's size, --share a part of its "
                         "memory, and --ram the host's",
                         word);
    struct spelling spelling = {.typed = typed};
    for (size_t i = 0; syntax->request_flags && request_flag_at(i); i++)
        offer_flag(&spelling, request_flag_at(i)->name);
    for (size_t i = 0; i < ARRAY_LEN(syntax->options); i++) {
        for (const struct flag_rule *rule = syntax->options[i]; rule && rule->name; rule++)
            offer_flag(&spelling, rule->name);
    }
    offer_flag(&spelling, "help");
    return error_set(err, ERROR_INVALID, "unknown flag %.80s%s", word,
                     spelling_hint(&spelling).text);
}

/* Reads the flag at **cursor, and leaves *cursor at its last word. */
static int read_flag(struct arguments *arguments, const struct syntax *syntax, char ***cursor,
                     struct error *err)
{
    const char *word = **cursor, *equals = strchr(word, '=');
    const char *name_start = long_name(word);
    AUTO_FREE char *name = xstrndup(name_start, strcspn(name_start, "="));
    if (string_equal(name, "help")) {
        arguments->help = true;
        return 0;
    }
    enum flag_kind kind = option_kind(syntax, name);
    bool is_option = kind != FLAG_UNKNOWN;
    if (!is_option && syntax->request_flags)
        kind = request_flag_kind(name);
    if (kind == FLAG_UNKNOWN) {
        arguments->unknown_flag = word;
        return refuse_flag(syntax, word, err);
    }
    if (kind == FLAG_SWITCH && equals)
        return error_set(err, ERROR_INVALID, "--%s takes no value", name);
    const char *value = equals ? equals + 1 : NULL;
    if (kind == FLAG_VALUED && !value && (*cursor)[1] && !string_starts((*cursor)[1], "--"))
        value = *++*cursor;
    if (kind == FLAG_VALUED && (!value || !*value))
        return error_set(err, ERROR_INVALID, "--%s needs a value", name);
    struct flag flag = {TAKE(name), value};
    if (is_option)
        *ARRAY_PUSH(arguments->options, arguments->option_count) = flag;
    else
        *ARRAY_PUSH(arguments->request, arguments->request_count) = flag;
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
    if (arguments->operand_count > syntax->max_operands)
        return error_set(err, ERROR_INVALID, "unexpected '%.80s'",
                         arguments->operands[syntax->max_operands]);
    return 0;
}

static void flags_free(struct flag *flags, size_t count)
{
    for (size_t i = 0; i < count; i++)
        free((char *)flags[i].name);
    free(flags);
}

void arguments_clear(struct arguments *arguments)
{
    flags_free(arguments->options, arguments->option_count);
    flags_free(arguments->request, arguments->request_count);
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
