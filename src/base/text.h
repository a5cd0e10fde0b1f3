/* text.h - a string that grows, and small operations on C strings. */
#pragma once
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "base/macros.h"

/* Zero is the empty text. It may hold NULs, and always has one after its end. */
struct text {
    char *data;
    size_t length, capacity;
};

void text_add(struct text *text, const char *string);
void text_add_bytes(struct text *text, const void *bytes, size_t length);
void text_addf(struct text *text, const char *format, ...) PRINTF(2, 3);
void text_addv(struct text *text, const char *format, va_list arguments) PRINTF(2, 0);

/* Adds `separator` unless the text is empty. */
void text_separate(struct text *text, const char *separator);

/* Adds `string` with control characters and invalid UTF-8 escaped (\n, \x1b), so that it is safe to
 * print on a terminal. */
void text_add_printable(struct text *text, const char *string);
void text_addv_printable(struct text *text, const char *format, va_list arguments) PRINTF(2, 0);

/* Adds `string` as XML character data. What XML cannot hold is escaped, as for a terminal. */
void text_add_xml(struct text *text, const char *string);

/* Adds `word` so that a POSIX shell reads it back as one word. */
void text_add_shell_word(struct text *text, const char *word);

/* Never NULL; valid until the text changes. */
const char *text_get(const struct text *text);

/* The caller frees the result. The text is left empty. */
char *text_take(struct text *text);
void text_clear(struct text *text);
#define AUTO_TEXT AUTO(text_clear)

/* Copies what fits, never cutting a UTF-8 character in two. */
void string_copy(char *target, size_t size, const char *source);
#define STRING_COPY(array, source) string_copy((array), sizeof(array), (source))

static inline bool string_equal(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}

static inline bool string_starts(const char *string, const char *prefix)
{
    return strncmp(string, prefix, strlen(prefix)) == 0;
}

/* Cuts white space from both ends, in place. */
char *string_trim(char *string);

/* The index of `name` among `names`, in any letter case, or -1. NULL names are skipped. */
int string_index(const char *const *names, size_t count, const char *name);

/* "s" unless `count` is one. */
static inline const char *plural(int64_t count)
{
    return count == 1 ? "" : "s";
}

/* The length of the UTF-8 character that `string` begins with, or 0 if it is malformed. */
size_t utf8_decode(const char *string, uint32_t *character);

/* FNV-1a. Never change it: its values are stored in folder names and claims. */
uint64_t bytes_hash(const void *bytes, size_t length);

/* Adds one CSV cell of users' text, which a spreadsheet will not take for a formula. */
void text_add_csv_cell(struct text *line, const char *bytes);
