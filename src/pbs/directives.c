#include "pbs/directives.h"

#include <ctype.h>

#include "base/alloc.h"
#include "base/text_file.h"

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

bool pbs_words_split(const char *text, struct strings *words, const char **comment)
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

static bool has_option(const char *comment)
{
    for (const char *dash = comment; (dash = strchr(dash + 1, '-'));) {
        if (isspace((unsigned char)dash[-1]) && isalpha((unsigned char)dash[1]))
            return true;
    }
    return false;
}

static void read_directive(const char *text, int line, struct pbs_options *options,
                           struct pbs_diagnostics *diags)
{
    static const char *const curly_quotes[] = {"\u2018", "\u2019", "\u201c", "\u201d"};
    AUTO_STRINGS struct strings words = {0};
    const char *comment = NULL;
    if (!pbs_words_split(text, &words, &comment)) {
        pbs_refuse(diags, line, "a quote is not closed");
        return;
    }
    if (comment && has_option(comment))
        pbs_warn(diags, line,
                 "'%.80s' is taken as a comment, although Torque would read the option in it",
                 comment);
    for (size_t i = 0; i < ARRAY_LEN(curly_quotes); i++) {
        const char *found = strstr(text, curly_quotes[i]);
        if (found && (!comment || found < comment)) {
            pbs_warn(diags, line, "a curly quote quotes nothing, and stays in the value");
            break;
        }
    }
    pbs_options_parse(options, words.items, line, NULL, diags);
}

/* Joins lines while they end with a backslash. `rest` and `line` move past those that it takes. */
static void join_lines(const char *first, char **rest, int *line, struct text *joined)
{
    for (const char *piece = first;; ++*line) {
        const char *backslash = strrchr(piece, '\\');
        bool goes_on = backslash && !*skip_blanks(backslash + 1);
        text_add_bytes(joined, piece, goes_on ? (size_t)(backslash - piece) : strlen(piece));
        if (!goes_on || !*rest)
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

void pbs_directives_read(const char *script, const char *prefix, struct pbs_options *options,
                         struct pbs_diagnostics *diags)
{
    int cr_line = find_cr_line_end(script, prefix);
    if (cr_line) {
        pbs_refuse(diags, cr_line, LONE_CR_PROBLEM);
        return;
    }
    AUTO_FREE char *copy = xstrdup(script);
    int line = 0, command_line = 0;
    size_t bytes = 0;
    bool said_slurm = false;
    for (char *rest = *prefix ? copy : NULL; rest;) {
        const char *text = skip_blanks(strsep(&rest, "\n"));
        line++;
        /* #PBS_O_WORKDIR=... is a variable that was commented out. */
        if (!string_starts(text, prefix) || text[strlen(prefix)] == '_') {
            if (!command_line && *text && *text != '#' && *text != ':')
                command_line = line;
            if (string_starts(text, "#SBATCH") && !said_slurm) {
                pbs_warn(diags, line,
                         "#SBATCH lines are for Slurm's sbatch, and qsub ignores them");
                said_slurm = true;
            }
            if (!command_line && is_miscased(text, prefix))
                pbs_warn(diags, line,
                         "'%.80s' is a comment, as in Torque: a directive begins with %.20s", text,
                         prefix);
        } else if (command_line) {
            pbs_warn(
                diags, line,
                "'%.80s' is ignored, as in Torque: it comes after the first command, on line %d",
                text, command_line);
        } else {
            AUTO_TEXT struct text joined = {0};
            int first_line = line;
            join_lines(text + strlen(prefix), &rest, &line, &joined);
            bytes += joined.length;
            if (bytes > PBS_DIRECTIVES_MAX_BYTES) {
                pbs_refuse(diags, first_line, "the directives are longer than %d KiB in all",
                           PBS_DIRECTIVES_MAX_BYTES >> 10);
                return;
            }
            read_directive(text_get(&joined), first_line, options, diags);
        }
    }
}

const char *pbs_directive_prefix(const char *given)
{
    const char *prefix = given ? given : getenv("PBS_DPREFIX");
    return prefix ? prefix : "#PBS";
}
