#include "base/strings.h"

#include "base/alloc.h"
#include "base/text.h"

static void adopt(struct strings *list, char *string)
{
    if (!list->items)
        list->items = array_grow(NULL, 0, sizeof(char *));
    list->items = array_grow(list->items, list->count + 1, sizeof(char *));
    list->items[list->count++] = string;
}

void strings_add(struct strings *list, const char *string)
{
    adopt(list, xstrdup(string));
}

void strings_addf(struct strings *list, const char *format, ...)
{
    struct text text = {0};
    va_list arguments;
    va_start(arguments, format);
    text_addv(&text, format, arguments);
    va_end(arguments);
    adopt(list, text_take(&text));
}

void strings_add_all(struct strings *list, const struct strings *more)
{
    for (size_t i = 0; i < more->count; i++)
        strings_add(list, more->items[i]);
}

void strings_split(struct strings *list, const char *text, char separator)
{
    for (;;) {
        const char *end = strchrnul(text, separator);
        AUTO_FREE char *piece = xstrndup(text, (size_t)(end - text));
        strings_add(list, string_trim(piece));
        if (!*end)
            return;
        text = end + 1;
    }
}

bool strings_contain(const struct strings *list, const char *string)
{
    for (size_t i = 0; i < list->count; i++) {
        if (string_equal(list->items[i], string))
            return true;
    }
    return false;
}

char *strings_join(const struct strings *list, const char *separator)
{
    struct text text = {0};
    for (size_t i = 0; i < list->count; i++)
        text_addf(&text, "%s%s", i ? separator : "", list->items[i]);
    return text_take(&text);
}

static int compare(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

void strings_sort(struct strings *list)
{
    if (list->count)
        qsort(list->items, list->count, sizeof(char *), compare);
}

void strings_clear(struct strings *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
    *list = (struct strings){0};
}
