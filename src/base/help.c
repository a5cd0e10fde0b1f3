#include "base/help.h"

#include "base/alloc.h"

static void take_entry(struct help *help, char *term)
{
    char *summary = strstr(term, "  ");
    if (summary)
        *summary++ = '\0';
    const char *name = strsep(&term, " ");
    *ARRAY_PUSH(help->entries, help->count) = (struct help_entry){
        xstrdup(name), xstrdup(term), xstrdup(summary ? string_trim(summary) : "")};
}

void help_parse(struct help *help, const char *text)
{
    AUTO_FREE char *copy = xstrdup(text);
    bool commands = false;
    for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
        if (string_equal(line, "Examples:"))
            break;
        size_t indent = strspn(line, " ");
        if (indent == 0)
            commands = string_equal(line, "Commands:") || string_equal(line, "Verbs:");
        else if (indent == 2 && (commands || string_starts(line, "  --")))
            take_entry(help, line + indent);
        else if (help->count && !*help->entries[help->count - 1].summary) {
            /* A long term has its summary on the next line. */
            free(help->entries[help->count - 1].summary);
            help->entries[help->count - 1].summary = xstrdup(line + indent);
        }
    }
}

void help_clear(struct help *help)
{
    for (size_t i = 0; i < help->count; i++) {
        free(help->entries[i].name);
        free(help->entries[i].value);
        free(help->entries[i].summary);
    }
    free(help->entries);
    *help = (struct help){0};
}

const struct help_entry *help_find(const struct help *help, const char *word)
{
    AUTO_FREE char *name = xstrndup(word, strcspn(word, "="));
    for (size_t i = 0; i < help->count; i++) {
        if (string_equal(help->entries[i].name, name))
            return &help->entries[i];
    }
    return NULL;
}
