#include "cli/sweep.h"

#include "base/text_file.h"
#include "job/id.h"
#include "job/state.h"

#define SWEEP_MAX_BYTES (12 << 20)
/* Each line becomes one argument, and this is the kernel's limit for an argument. */
#define LINE_MAX_BYTES (128 * 1024 - 1)

/* Finds a curly quote or the like that the shell would take literally. Inside a word, only a
 * no-break space is sure to be a mistake. */
static const char *find_lookalike(const char *line)
{
    char quote = '\0';
    for (const char *c = line; *c; c++) {
        bool begins_word = c == line || c[-1] == ' ' || c[-1] == '\t';
        if (*c == '\\' && quote != '\'' && c[1])
            c++;
        else if (quote)
            quote = (char)(*c == quote ? '\0' : quote);
        else if (*c == '\'' || *c == '"')
            quote = *c;
        else if (*c == '#' && begins_word)
            break;
        else if ((begins_word || c[-1] == '=' || string_starts(c, NO_BREAK_SPACE)) &&
                 lookalike_at(c))
            return lookalike_at(c);
    }
    return NULL;
}

static int add_commands(char *rest, json_t *commands, struct error *err)
{
    size_t number = 0;
    for (char *line; (line = strsep(&rest, "\n"));) {
        number++;
        line = string_trim(line);
        if (strchr(line, '\r'))
            return error_set(err, ERROR_INVALID, "line %zu: " LONE_CR_PROBLEM, number);
        size_t length = strlen(line), backslashes = 0;
        if (!length || *line == '#')
            continue;
        while (backslashes < length && line[length - 1 - backslashes] == '\\')
            backslashes++;
        if (backslashes % 2)
            return error_set(err, ERROR_INVALID,
                             "line %zu ends with a backslash; a command is one line", number);
        if (length > LINE_MAX_BYTES)
            return error_set(err, ERROR_INVALID, "line %zu is longer than %d bytes", number,
                             LINE_MAX_BYTES);
        const char *lookalike = find_lookalike(line);
        if (lookalike)
            return lookalike_refuse(lookalike, number, err);
        if (json_array_size(commands) == ARRAY_MAX_MEMBERS)
            return error_set(err, ERROR_INVALID, "more than %d commands", ARRAY_MAX_MEMBERS);
        json_array_append_new(commands, json_from_bytes(line));
    }
    return 0;
}

json_t *sweep_read(const char *path, struct error *err)
{
    AUTO_TEXT struct text contents = {0};
    if (text_file_read(path, SWEEP_MAX_BYTES, &contents, err) < 0)
        return NULL;
    AUTO_JSON json_t *commands = json_array();
    if (add_commands(contents.data, commands, err) < 0)
        error_wrap(err, "%s", path);
    else if (!json_array_size(commands))
        error_set(err, ERROR_INVALID, "%s has no command", path);
    else
        return TAKE(commands);
    return NULL;
}
