#include "batch/script.h"

#include <ctype.h>

#include "base/alloc.h"
#include "base/text_file.h"

int batch_script_read(const char *path, struct text *script, struct error *err)
{
    return text_file_read(path, BATCH_SCRIPT_MAX_BYTES, script, err);
}

bool batch_script_is_blank(const char *script)
{
    return !script[strspn(script, " \t\n")];
}

static const char *skip_blanks(const char *text)
{
    for (;;) {
        if (isspace((unsigned char)*text))
            text++;
        else if (string_starts(text, NO_BREAK_SPACE))
            text += strlen(NO_BREAK_SPACE);
        else
            return text;
    }
}

/* Returns what follows the word, or NULL if a quote is left open. */
static const char *read_word(const char *text, struct text *word)
{
    char quote = '\0';
    for (; *text && (quote || skip_blanks(text) == text); text++) {
        if (*text == quote) {
            quote = '\0';
        } else if (!quote && (*text == '\'' || *text == '"')) {
            quote = *text;
        } else {
            text += *text == '\\' && quote != '\'' && text[1];
            text_add_bytes(word, text, 1);
        }
    }
    return quote ? NULL : text;
}

bool batch_words_split(const char *text, struct strings *words, const char **comment)
{
    while (*(text = skip_blanks(text))) {
        if (comment && *text == '#') {
            *comment = text;
            break;
        }
        AUTO_TEXT struct text word = {0};
        text = read_word(text, &word);
        if (!text)
            return false;
        strings_add(words, text_get(&word));
    }
    return true;
}

size_t batch_dash_length(const char *word)
{
    static const char *const dashes[] = {"-",      "\u2010", "\u2011", "\u2012",
                                         "\u2013", "\u2014", "\u2212"};
    for (size_t i = 0; i < ARRAY_LEN(dashes); i++) {
        if (string_starts(word, dashes[i]) && word[strlen(dashes[i])])
            return strlen(dashes[i]);
    }
    return 0;
}

void batch_warn_of_curly_quotes(const char *text, const char *comment, int line,
                                struct batch_diagnostics *diags)
{
    static const char *const curly_quotes[] = {"\u2018", "\u2019", "\u201c", "\u201d"};
    for (size_t i = 0; i < ARRAY_LEN(curly_quotes); i++) {
        const char *found = strstr(text, curly_quotes[i]);
        if (found && (!comment || found < comment)) {
            batch_warn(diags, line, "a curly quote quotes nothing, and stays in the value");
            return;
        }
    }
}

/* Joins lines while they end with a backslash. `rest` and `line` move past those that it takes. */
static void join_lines(const char *first, char **rest, int *line, struct text *joined)
{
    for (const char *piece = first;; ++*line) {
        const char *backslash = strrchr(piece, '\\');
        bool goes_on = backslash && !*skip_blanks(backslash + 1);
        text_add_bytes(joined, piece, goes_on ? (size_t)(backslash - piece) : strlen(piece));
        /* People put one between directives too. */
        if (!goes_on || !*rest || *skip_blanks(*rest) == '#')
            return;
        piece = strsep(rest, "\n");
    }
}

static bool is_miscased(const char *text, const char *prefix)
{
    size_t length = strlen(prefix);
    return strncasecmp(text, prefix, length) == 0 && *skip_blanks(text + length) == '-';
}

/* The number of the first line in which a lone CR hides a directive or a command, or 0. Within a
 * command, a CR is the script's own data. */
static int find_cr_line_end(const char *script, const char *prefix)
{
    if (!strchr(script, '\r'))
        return 0;
    AUTO_FREE char *copy = xstrdup(script);
    int line = 1;
    bool in_header = true, continued = false;
    for (char *rest = copy; rest; line++) {
        const char *text = skip_blanks(strsep(&rest, "\n"));
        bool is_directive = continued || (*prefix && string_starts(text, prefix));
        in_header = in_header && (is_directive || !*text || *text == '#' || *text == ':');
        for (const char *cr = text; (cr = strchr(cr, '\r'));) {
            cr = skip_blanks(cr);
            if (in_header || (*prefix && string_starts(cr, prefix)))
                return line;
        }
        const char *backslash = strrchr(text, '\\');
        continued = is_directive && backslash && !*skip_blanks(backslash + 1);
    }
    return 0;
}

/* The state of reading one script's head. */
struct header {
    const struct batch_header_rules *rules;
    struct batch_diagnostics *diags;
    int line, command_line;
    bool said_foreign;
};

/* Returns what follows the prefix if the line is a directive, and otherwise NULL. */
static const char *directive_of(struct header *header, const char *whole)
{
    const struct batch_header_rules *rules = header->rules;
    const char *text = skip_blanks(whole);
    size_t length = strlen(rules->prefix);
    /* #PBS_O_WORKDIR=... is a variable that was commented out. */
    if (!string_starts(text, rules->prefix) || text[length] == '_') {
        if (!header->command_line && *text && *text != '#' &&
            !(*text == ':' && rules->may_be_indented))
            header->command_line = header->line;
        if (string_starts(text, rules->foreign_prefix) &&
            text[strlen(rules->foreign_prefix)] != '_' && !header->said_foreign) {
            batch_warn(header->diags, header->line, "%s", rules->foreign_warning);
            header->said_foreign = true;
        }
        if (!header->command_line && is_miscased(text, rules->prefix))
            batch_warn(header->diags, header->line,
                       "'%.80s' is a comment, as in %s: a directive begins with %.20s", text,
                       rules->as_in, rules->prefix);
    } else if (header->command_line) {
        batch_warn(header->diags, header->line,
                   "'%.80s' is ignored, as in %s: it comes after the first command, on line %d",
                   text, rules->as_in, header->command_line);
    } else if (text != whole && !rules->may_be_indented) {
        batch_warn(header->diags, header->line, "'%.80s' is a comment, as in %s: it is indented",
                   text, rules->as_in);
    } else {
        return text + length;
    }
    return NULL;
}

void batch_directives_read(const char *script, const struct batch_header_rules *rules,
                           batch_directive_reader *read, void *context,
                           struct batch_diagnostics *diags)
{
    int cr_line = find_cr_line_end(script, rules->prefix);
    if (cr_line) {
        batch_refuse(diags, cr_line, LONE_CR_PROBLEM);
        return;
    }
    AUTO_FREE char *copy = xstrdup(script);
    struct header header = {rules, .diags = diags};
    size_t bytes = 0;
    for (char *rest = *rules->prefix ? copy : NULL; rest;) {
        int first_line = ++header.line;
        const char *text = directive_of(&header, strsep(&rest, "\n"));
        if (!text)
            continue;
        AUTO_TEXT struct text joined = {0};
        join_lines(text, &rest, &header.line, &joined);
        bytes += joined.length;
        if (bytes > BATCH_DIRECTIVES_MAX_BYTES) {
            batch_refuse(diags, first_line, "the directives are longer than %d KiB in all",
                         BATCH_DIRECTIVES_MAX_BYTES >> 10);
            return;
        }
        read(text_get(&joined), first_line, diags, context);
    }
}
