#include "base/document.h"

#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"

enum encoding { UTF_8, UTF_16_LITTLE, UTF_16_BIG };

/* Without a mark, UTF-16 shows by the zero half of each of its first two characters. */
static enum encoding guess_encoding(const struct text *contents)
{
    const char *start = text_get(contents);
    if (string_starts(start, "\xff\xfe"))
        return UTF_16_LITTLE;
    if (string_starts(start, "\xfe\xff"))
        return UTF_16_BIG;
    if (contents->length < 4 || !start[0] != !start[2] || !start[1] != !start[3] ||
        !start[0] == !start[1])
        return UTF_8;
    return start[0] ? UTF_16_LITTLE : UTF_16_BIG;
}

static uint32_t utf16_unit(const char *at, enum encoding encoding)
{
    uint32_t first = (unsigned char)at[0], second = (unsigned char)at[1];
    return encoding == UTF_16_BIG ? first << 8 | second : second << 8 | first;
}

/* As utf8_decode, with `left` bytes to read. */
static size_t utf16_decode(const char *at, size_t left, enum encoding encoding, uint32_t *character)
{
    if (left < 2)
        return 0;
    *character = utf16_unit(at, encoding);
    if (*character < 0xd800 || *character > 0xdfff)
        return 2;
    uint32_t low = left < 4 ? 0 : utf16_unit(at + 2, encoding);
    if (*character > 0xdbff || low < 0xdc00 || low > 0xdfff)
        return 0;
    *character = 0x10000 + ((*character & 0x3ff) << 10 | (low & 0x3ff));
    return 4;
}

static void add_utf8(struct text *text, uint32_t character)
{
    static const unsigned char leads[] = {0, 0, 0xc0, 0xe0, 0xf0};
    size_t length = character < 0x80 ? 1 : character < 0x800 ? 2 : character < 0x10000 ? 3 : 4;
    unsigned char bytes[4];
    for (size_t i = length - 1; i > 0; i--, character >>= 6)
        bytes[i] = (unsigned char)(0x80 | (character & 0x3f));
    bytes[0] = (unsigned char)(leads[length] | character);
    text_add_bytes(text, bytes, length);
}

/* Not iconv, which loads modules that the static client cannot. A mark becomes UTF-8's. */
static int convert_utf16(struct text *contents, enum encoding encoding, struct error *err)
{
    AUTO_TEXT struct text converted = {0};
    for (size_t at = 0, length; at < contents->length; at += length) {
        uint32_t character = 0;
        length = utf16_decode(contents->data + at, contents->length - at, encoding, &character);
        if (!length)
            return error_set(err, ERROR_INVALID, "broken UTF-16 at byte %zu", at);
        add_utf8(&converted, character);
    }
    text_clear(contents);
    text_add_bytes(contents, converted.data, converted.length);
    return 0;
}

int document_clean(struct text *contents, struct error *err)
{
    enum encoding encoding = guess_encoding(contents);
    if (encoding != UTF_8 && convert_utf16(contents, encoding, err) < 0)
        return -1;
    text_add(contents, "");

    char *data = contents->data;
    size_t kept = 0, line = 1;
    for (size_t i = string_starts(data, "\xef\xbb\xbf") ? 3 : 0; i < contents->length; i++) {
        if (data[i] == '\0')
            return error_set(err, ERROR_INVALID, "line %zu: a NUL byte; is this a text file?",
                             line);
        if (data[i] == '\r' && data[i + 1] == '\n')
            continue;
        data[kept] = (char)(data[i] == '\r' ? '\n' : data[i]);
        line += data[kept++] == '\n';
    }
    data[kept] = '\0';
    contents->length = kept;
    if (string_starts(data, "{\\rtf"))
        return error_set(err, ERROR_INVALID, "line 1: this is rich text; save it as plain text");
    return 0;
}

static int clean_whole(struct text *contents, struct error *err)
{
    if (document_clean(contents, err) < 0)
        return -1;
    if (string_starts(contents->data, "```"))
        return error_set(err, ERROR_INVALID,
                         "line 1: a Markdown fence; remove it, and the one that closes it");
    return 0;
}

int document_read(const char *path, size_t max_bytes, struct text *contents, struct error *err)
{
    if (string_equal(path, "-")) {
        if (fd_read_all(STDIN_FILENO, max_bytes, contents, err) < 0 ||
            clean_whole(contents, err) < 0)
            return error_wrap(err, "standard input");
        return 0;
    }
    if (file_read(path, max_bytes, contents, err) < 0)
        return -1;
    return clean_whole(contents, err) < 0 ? error_wrap(err, "%s", path) : 0;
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
