#include "base/width.h"

#include <locale.h>
#include <wchar.h>

#define ELLIPSIS "..."

/* The locale is loaded at the first character that needs it, so plain ASCII costs nothing. */
static size_t character_width(uint32_t character)
{
    static locale_t utf8;
    static bool loaded;
    if (character < 0x80)
        return 1;
    if (!loaded)
        utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    loaded = true;
    locale_t before = uselocale(utf8);
    int width = wcwidth((wchar_t)character);
    uselocale(before);
    return width < 0 ? 1 : (size_t)width;
}

static size_t measure(const char *string, size_t most, size_t *width)
{
    size_t length = 0;
    for (*width = 0; string[length];) {
        uint32_t character = '?';
        size_t bytes = utf8_decode(string + length, &character);
        size_t columns = character_width(character);
        if (columns > most - *width)
            break;
        *width += columns;
        length += MAX(bytes, 1);
    }
    return length;
}

size_t string_width(const char *string)
{
    size_t width;
    measure(string, SIZE_MAX, &width);
    return width;
}

size_t string_span(const char *string, size_t width)
{
    size_t taken;
    return measure(string, width, &taken);
}

size_t string_break(const char *string, size_t width)
{
    size_t length = string_span(string, width);
    const char *space = string[length] ? memrchr(string, ' ', length + 1) : NULL;
    return space && space != string ? (size_t)(space - string) : length;
}

void text_add_cut(struct text *text, const char *string, size_t width)
{
    size_t length = string_span(string, width);
    bool marked = string[length] && width > strlen(ELLIPSIS);
    text_add_bytes(text, string, marked ? string_span(string, width - strlen(ELLIPSIS)) : length);
    text_add(text, marked ? ELLIPSIS : "");
}
