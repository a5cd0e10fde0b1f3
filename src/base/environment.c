#include "base/environment.h"

#include <ctype.h>
#include <unistd.h>

#include "base/alloc.h"

static void add_entry(struct text *block, const char *entry)
{
    text_add_bytes(block, entry, strlen(entry) + 1);
}

/* `other` is NAME or NAME=VALUE. */
static bool same_name(const char *entry, const char *other)
{
    while (*entry && *entry != '=' && *entry == *other)
        entry++, other++;
    return *entry == '=' && (*other == '=' || *other == '\0');
}

static char *next_entry(const struct text *block, char *entry)
{
    size_t at = entry ? (size_t)(entry - block->data) + strlen(entry) + 1 : 0;
    return at < block->length ? block->data + at : NULL;
}

void environment_capture(struct text *block)
{
    for (char **entry = environ; entry && *entry; entry++)
        add_entry(block, *entry);
}

const char *environment_get(const struct text *block, const char *name)
{
    for (char *entry = NULL; (entry = next_entry(block, entry));) {
        if (same_name(entry, name))
            return entry + strlen(name) + 1;
    }
    return NULL;
}

void environment_add_change(struct strings *changes, const char *name, const char *value)
{
    strings_addf(changes, "%s%s%s", name, value ? "=" : "", value ? value : "");
}

void environment_change(struct text *block, const struct strings *changes)
{
    struct text changed = {0};
    for (char *entry = NULL; (entry = next_entry(block, entry));) {
        size_t i = 0;
        while (i < changes->count && !same_name(entry, changes->items[i]))
            i++;
        if (i == changes->count)
            add_entry(&changed, entry);
    }
    for (size_t i = 0; i < changes->count; i++) {
        if (strchr(changes->items[i], '='))
            add_entry(&changed, changes->items[i]);
    }
    text_clear(block);
    *block = changed;
}

char **environment_vector(const struct text *block)
{
    char **vector = NULL;
    size_t count = 0;
    for (char *entry = NULL; (entry = next_entry(block, entry));)
        *ARRAY_PUSH(vector, count) = entry;
    *ARRAY_PUSH(vector, count) = NULL;
    return vector;
}

bool environment_has_shell_name(const char *entry)
{
    size_t length = 0;
    while (entry[length] == '_' || (length ? isalnum : isalpha)((unsigned char)entry[length]))
        length++;
    return length && entry[length] == '=';
}
