#include "base/text.h"

#include <ctype.h>
#include <stdio.h>
#include <strings.h>

#include "base/alloc.h"

static void reserve(struct text *text, size_t more)
{
    size_t needed = text->length + more + 1;
    if (text->data && needed <= text->capacity)
        return;
    text->capacity = MAX(needed, MAX(text->capacity * 2, 128));
    text->data = xreallocarray(text->data, text->capacity, 1);
}

void text_add_bytes(struct text *text, const void *bytes, size_t length)
{
    reserve(text, length);
    if (length)
        memcpy(text->data + text->length, bytes, length);
    text->length += length;
    text->data[text->length] = '\0';
}

void text_add(struct text *text, const char *string)
{
    text_add_bytes(text, string, strlen(string));
}

void text_addv(struct text *text, const char *format, va_list arguments)
{
    va_list again;
    va_copy(again, arguments);
    reserve(text, 0);
    size_t room = text->capacity - text->length;
    int printed = vsnprintf(text->data + text->length, room, format, arguments);
    size_t length = printed < 0 ? 0 : (size_t)printed;
    if (length >= room) {
        reserve(text, length);
        vsnprintf(text->data + text->length, length + 1, format, again);
    }
    va_end(again);
    text->length += length;
}

void text_addf(struct text *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    text_addv(text, format, arguments);
    va_end(arguments);
}

void text_separate(struct text *text, const char *separator)
{
    if (text->length)
        text_add(text, separator);
}

static bool is_control(uint32_t c)
{
    bool reorders = (c >= 0x202a && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
    return c < 0x20 || (c >= 0x7f && c < 0xa0) || reorders;
}

void text_add_printable(struct text *text, const char *string)
{
    while (*string) {
        uint32_t character = 0;
        size_t length = utf8_decode(string, &character);
        if (length && !is_control(character)) {
            text_add_bytes(text, string, length);
            string += length;
        } else if (*string == '\n' || *string == '\t') {
            text_add(text, *string++ == '\n' ? "\\n" : "\\t");
        } else {
            text_addf(text, "\\x%02x", (unsigned char)*string++);
        }
    }
}

void text_addv_printable(struct text *text, const char *format, va_list arguments)
{
    AUTO_TEXT struct text raw = {0};
    text_addv(&raw, format, arguments);
    text_add_printable(text, text_get(&raw));
}

void text_add_xml(struct text *text, const char *string)
{
    AUTO_TEXT struct text printable = {0};
    text_add_printable(&printable, string);
    for (const char *c = text_get(&printable); *c; c++) {
        if (string_starts(c, "\xef\xbf\xbe") || string_starts(c, "\xef\xbf\xbf")) {
            text_add(text, "\ufffd"); /* U+FFFE and U+FFFF are not allowed in XML */
            c += 2;
        } else if (strchr("<>&", *c)) {
            text_add(text, *c == '<' ? "&lt;" : *c == '>' ? "&gt;" : "&amp;");
        } else {
            text_add_bytes(text, c, 1);
        }
    }
}

void text_add_shell_word(struct text *text, const char *word)
{
    bool plain = *word != '\0';
    for (const char *c = word; *c && plain; c++)
        plain = isalnum((unsigned char)*c) || strchr("_-+=.,/:@%", *c);
    if (plain) {
        text_add(text, word);
        return;
    }
    text_add(text, "'");
    for (; *word; word++) {
        if (*word == '\'')
            text_add(text, "'\\''");
        else
            text_add_bytes(text, word, 1);
    }
    text_add(text, "'");
}

const char *text_get(const struct text *text)
{
    return text->data ? text->data : "";
}

char *text_take(struct text *text)
{
    char *data = text->data ? text->data : xstrdup("");
    *text = (struct text){0};
    return data;
}

void text_clear(struct text *text)
{
    free(text->data);
    *text = (struct text){0};
}

void string_copy(char *target, size_t size, const char *source)
{
    size_t length = strnlen(source, size);
    if (length == size) {
        length--;
        while (length > 0 && ((unsigned char)source[length] & 0xc0) == 0x80)
            length--;
    }
    memmove(target, source, length);
    target[length] = '\0';
}

char *string_trim(char *string)
{
    while (isspace((unsigned char)*string))
        string++;
    size_t length = strlen(string);
    while (length && isspace((unsigned char)string[length - 1]))
        string[--length] = '\0';
    return string;
}

int string_index(const char *const *names, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++) {
        if (names[i] && strcasecmp(names[i], name) == 0)
            return (int)i;
    }
    return -1;
}

size_t utf8_decode(const char *string, uint32_t *character)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)string;
    if (bytes[0] < 0x80) {
        *character = bytes[0];
        return 1;
    }
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
        return 0;
    size_t length = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
    uint32_t value = bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        value = value << 6 | (bytes[i] & 0x3fU);
    }
    if (value < smallest[length] || value > 0x10ffff || (value >= 0xd800 && value < 0xe000))
        return 0;
    *character = value;
    return length;
}

uint64_t bytes_hash(const void *bytes, size_t length)
{
    uint64_t hash = 0xcbf29ce484222325;
    for (size_t i = 0; i < length; i++)
        hash = (hash ^ ((const unsigned char *)bytes)[i]) * 0x100000001b3;
    return hash;
}

/* A spreadsheet runs a cell that begins like a formula, unless an apostrophe comes first. */
void text_add_csv_cell(struct text *line, const char *bytes)
{
    AUTO_TEXT struct text shown = {0};
    text_add_printable(&shown, bytes);
    const char *c = text_get(&shown), first = c[strspn(c, " ")];
    bool formula = first && strchr("=+-@", first), quoted = formula || strpbrk(c, "\",;");
    text_addf(line, "%s%s", quoted ? "\"" : "", formula ? "'" : "");
    for (; *c; c++)
        text_addf(line, *c == '"' ? "\"%c" : "%c", *c);
    text_add(line, quoted ? "\"" : "");
}
