#include "base/document.h"

#include <iconv.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"

/* Without a mark, UTF-16 shows by the zero half of each of its first two characters. */
static const char *utf16_encoding(const struct text *contents)
{
    const char *start = text_get(contents);
    if (string_starts(start, "\xff\xfe") || string_starts(start, "\xfe\xff"))
        return "UTF-16";
    if (contents->length < 4 || !start[0] != !start[2] || !start[1] != !start[3] ||
        !start[0] == !start[1])
        return NULL;
    return start[0] ? "UTF-16LE" : "UTF-16BE";
}

static int convert_utf16(struct text *contents, const char *encoding, struct error *err)
{
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1)
        return error_set(err, ERROR_SYSTEM, "this system cannot read UTF-16; save it as UTF-8");
    size_t in_left = contents->length, out_left = contents->length * 2;
    AUTO_FREE char *converted = xcalloc(out_left, 1);
    char *in = contents->data, *out = converted;
    size_t result = iconv(converter, &in, &in_left, &out, &out_left);
    iconv_close(converter);
    if (result == (size_t)-1)
        return error_set(err, ERROR_INVALID, "broken UTF-16 at byte %zu",
                         contents->length - in_left);
    text_clear(contents);
    text_add_bytes(contents, converted, (size_t)(out - converted));
    return 0;
}

int document_clean(struct text *contents, struct error *err)
{
    const char *encoding = utf16_encoding(contents);
    if (encoding && convert_utf16(contents, encoding, err) < 0)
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
