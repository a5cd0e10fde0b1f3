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
    return 0;
}

int document_read(const char *path, size_t max_bytes, struct text *contents, struct error *err)
{
    if (string_equal(path, "-")) {
        if (fd_read_all(STDIN_FILENO, max_bytes, contents, err) < 0 ||
            document_clean(contents, err) < 0)
            return error_wrap(err, "standard input");
        return 0;
    }
    if (file_read(path, max_bytes, contents, err) < 0)
        return -1;
    return document_clean(contents, err) < 0 ? error_wrap(err, "%s", path) : 0;
}
