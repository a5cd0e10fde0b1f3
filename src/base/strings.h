/* strings.h - a list that owns its strings. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

#include "base/macros.h"

/* Zero is the empty list. Once it has an item, `items` ends with NULL, as exec wants. */
struct strings {
    char **items;
    size_t count;
};

/* Adds a copy. */
void strings_add(struct strings *list, const char *string);
void strings_addf(struct strings *list, const char *format, ...) PRINTF(2, 3);
void strings_add_all(struct strings *list, const struct strings *more);

/* Adds each piece of `text` between `separator`s, trimmed. Empty pieces are added too. */
void strings_split(struct strings *list, const char *text, char separator);

bool strings_contain(const struct strings *list, const char *string);

/* The caller frees the result. */
char *strings_join(const struct strings *list, const char *separator);

/* Bytewise. */
void strings_sort(struct strings *list);
void strings_clear(struct strings *list);
#define AUTO_STRINGS AUTO(strings_clear)
