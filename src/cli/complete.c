/* Completion reads each program's --help, so the two cannot differ. */
#include "cli/complete.h"

#include <ctype.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/help.h"
#include "cli/known.h"

#define HELP_MAX_BYTES (1 << 20)
#define PATIENCE_S 15

/* The words before the one being typed, as far as they have been read. */
struct line {
    const char *program;
    const char *verb, *command; /* the first and the last subcommand on the line */
    struct text text;           /* the help of `verb`, or of the program */
    struct help help;
    const struct help_entry *open_flag; /* the flag whose value comes next */
    size_t operand_count;
    bool flags_ended;
};

static void line_clear(struct line *line)
{
    text_clear(&line->text);
    help_clear(&line->help);
}

static void read_help(struct line *line)
{
    line_clear(line);
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return;
    AUTO_CLOSE int from_child = ends[0], to_us = ends[1];
    AUTO_FREE char *path = path_beside_program(line->program);
    char *argv[] = {path, line->verb ? (char *)line->verb : "--help", line->verb ? "--help" : NULL,
                    NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, to_us, STDOUT_FILENO);
    pid_t pid = 0;
    int errnum = posix_spawn(&pid, path, &actions, NULL, argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (errnum)
        return;
    fd_close(&to_us);
    IGNORE(fd_read_all(from_child, HELP_MAX_BYTES, &line->text, NULL));
    fd_close(&from_child);
    waitpid(pid, NULL, 0);
    help_parse(&line->help, text_get(&line->text));
}

/* The first operand after `command` in the usage lines, such as "ID..." or "start|stop"; or "". */
static char *usage_operand(const struct line *line)
{
    const char *command = line->command ? line->command : line->program;
    AUTO_FREE char *copy = xstrdup(text_get(&line->text));
    for (char *lines = copy, *words; (words = strsep(&lines, "\n")) && *words;) {
        bool found = false, is_value = false;
        for (char *word; (word = strsep(&words, " "));) {
            word += strspn(word, "[");
            word[strcspn(word, "]")] = '\0';
            if (found && !is_value && isalpha((unsigned char)*word) &&
                !string_equal(word, "REQUEST") && !string_starts(word, "FLAG"))
                return xstrdup(word);
            const struct help_entry *flag = help_find(&line->help, word);
            is_value = flag && flag->value;
            found = found || string_equal(word, command);
        }
        if (found)
            break;
    }
    return xstrdup("");
}

static void take_word(struct line *line, const char *word)
{
    const struct help_entry *entry = help_find(&line->help, word);
    if (line->open_flag) {
        line->open_flag = NULL;
    } else if (!line->flags_ended && *word == '-') {
        line->flags_ended = string_equal(word, "--");
        line->open_flag = entry && entry->value && !strchr(word, '=') ? entry : NULL;
    } else if (entry && !line->operand_count) {
        line->command = word;
        if (!line->verb) {
            line->verb = word;
            read_help(line);
        }
    } else {
        line->operand_count++;
    }
}

/* Prints `word` if it matches, after the first `kept` bytes of `typed`. */
static void offer(const char *typed, size_t kept, const char *word, const char *description)
{
    if (!string_starts(word, typed + kept))
        return;
    AUTO_TEXT struct text shown = {0};
    text_add_printable(&shown, description);
    printf("%.*s%s\t%s\n", (int)kept, typed, word, text_get(&shown));
}

/* `kind` is the word that stands for a value or an operand in the help. */
static void offer_values(const struct line *line, const char *kind, const char *typed, size_t kept)
{
    if (string_starts(kind, "FILE") || string_starts(kind, "FOLDER") ||
        string_starts(kind, "SCRIPT")) {
        puts(":files");
        return;
    }
    const char *comma = strchr(kind, ',') ? strrchr(typed + kept, ',') : NULL;
    kept = comma ? (size_t)(comma + 1 - typed) : kept;
    AUTO_HELP struct help known = {0};
    if (string_starts(kind, "ID"))
        known_jobs(line->verb ? line->verb : "", typed + kept, &known);
    else if (string_starts(kind, "CARD"))
        known_cards(&known);
    for (size_t i = 0; i < known.count; i++)
        offer(typed, kept, known.entries[i].name, known.entries[i].summary);

    AUTO_FREE char *choices = xstrndup(kind, strcspn(kind, ",["));
    for (char *rest = choices, *choice; strchr(kind, '|') && (choice = strsep(&rest, "|"));) {
        if (islower((unsigned char)*choice))
            offer(typed, kept, choice, "");
    }
}

/* Offers the help's flags, or else its commands. False if it lists none. */
static bool offer_entries(const struct line *line, bool flags, const char *typed)
{
    bool any = false;
    for (size_t i = 0; i < line->help.count; i++) {
        const struct help_entry *entry = &line->help.entries[i];
        if ((*entry->name == '-') == flags) {
            offer(typed, 0, entry->name, entry->summary);
            any = true;
        }
    }
    return any;
}

static void offer_next(const struct line *line, const char *operand, const char *typed)
{
    const struct help_entry *flag = help_find(&line->help, typed);
    bool is_flag = *typed == '-' && !line->flags_ended;
    if (line->open_flag) {
        offer_values(line, line->open_flag->value, typed, 0);
    } else if (is_flag && strchr(typed, '=')) {
        if (flag && flag->value)
            offer_values(line, flag->value, typed, strlen(flag->name) + 1);
    } else if (is_flag) {
        offer_entries(line, true, typed);
        offer(typed, 0, "--help", "say how it is used");
    } else if (line->operand_count && !strstr(operand, "...")) {
        return;
    } else if ((line->command && help_find(&line->help, line->command)) ||
               !offer_entries(line, false, typed)) {
        offer_values(line, operand, typed, 0);
    }
}

void complete(char *const *words)
{
    static const char *const programs[] = {"gpulot", "gpulotd", "gpulot-kube", "gpulot-nomad"};
    int which =
        words[0] && words[1] ? string_index(programs, ARRAY_LEN(programs), basename(*words)) : -1;
    if (which < 0)
        return;
    /* A hung daemon must not block the user's shell. */
    alarm(PATIENCE_S);
    AUTO(line_clear) struct line line = {.program = programs[which]};
    read_help(&line);
    for (size_t at = words[2] && string_equal(words[1], "help") ? 2 : 1;; at++) {
        AUTO_FREE char *operand = usage_operand(&line);
        if (string_equal(operand, "COMMAND...") && !line.open_flag &&
            (line.flags_ended || *words[at] != '-')) {
            printf(":command %zu\n", at);
            return;
        }
        if (!words[at + 1]) {
            offer_next(&line, operand, words[at]);
            return;
        }
        take_word(&line, words[at]);
    }
}
