#include "base/text_file.h"

#include <iconv.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"

/* iconv takes the byte order from the mark, and drops the mark. */
static int convert_utf16(struct text *contents, struct error *err)
{
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1)
        return error_set(err, ERROR_INVALID,
                         "this system cannot convert UTF-16; save the file as UTF-8");
    /* A unit of two bytes becomes at most three. */
    size_t unread = contents->length, room = unread / 2 * 3;
    AUTO_FREE char *converted = xcalloc(room + 1, 1);
    char *from = contents->data, *to = converted;
    size_t result = iconv(converter, &from, &unread, &to, &room);
    iconv_close(converter);
    if (result == (size_t)-1)
        return error_set(err, ERROR_INVALID, "broken UTF-16 at byte %zu",
                         contents->length - unread);
    text_clear(contents);
    text_add_bytes(contents, converted, (size_t)(to - converted));
    return 0;
}

int text_file_decode(struct text *contents, struct error *err)
{
    text_add(contents, "");
    bool is_utf16 =
        string_starts(contents->data, "\xff\xfe") || string_starts(contents->data, "\xfe\xff");
    if (is_utf16 && convert_utf16(contents, err) < 0)
        return -1;

    char *data = contents->data;
    size_t kept = 0, line = 1;
    bool cr_ends_lines = contents->length && data[contents->length - 1] == '\r' &&
                         !memchr(data, '\n', contents->length);
    for (size_t i = string_starts(data, "\xef\xbb\xbf") ? 3 : 0; i < contents->length; i++) {
        if (data[i] == '\0')
            return error_set(err, ERROR_INVALID,
                             "line %zu: a NUL byte; save the file as UTF-8 text", line);
        if (data[i] == '\r' && data[i + 1] == '\n')
            continue;
        data[kept] = (char)(cr_ends_lines && data[i] == '\r' ? '\n' : data[i]);
        line += data[kept++] == '\n';
    }
    data[kept] = '\0';
    contents->length = kept;
    return 0;
}

int text_file_read(const char *path, size_t max_bytes, struct text *contents, struct error *err)
{
    if (string_equal(path, "-")) {
        if (fd_read_all(STDIN_FILENO, max_bytes, contents, err) < 0 ||
            text_file_decode(contents, err) < 0)
            return error_wrap(err, "standard input");
        return 0;
    }
    if (file_read(path, max_bytes, contents, err) < 0)
        return -1;
    return text_file_decode(contents, err) < 0 ? error_wrap(err, "%s", path) : 0;
}

const char *lookalike_at(const char *text)
{
    uint32_t character = 0;
    utf8_decode(text, &character);
    if (character >= 0x2018 && character <= 0x201f)
        return "a curly quote";
    if ((character >= 0x2010 && character <= 0x2015) || character == 0x2212)
        return "a dash that is not '-'";
    if (character == 0xfeff || character == 0x200b)
        return "an invisible character, such as the byte-order mark of a joined file";
    return character == 0xa0 ? "a no-break space" : NULL;
}

int lookalike_refuse(const char *what, size_t line, struct error *err)
{
    return error_set(err, ERROR_INVALID,
                     "line %zu: %s; type it again, or if it is meant, put it in straight quotes",
                     line, what);
}
