#include "sim/json_text.h"

#include "base/text_file.h"

/* Describes the mistake at the end of the first `length` bytes, where jansson stopped; or NULL. */
static const char *name_slip(const char *text, size_t length)
{
    size_t last = length ? length - 1 : 0;
    while (last && ((unsigned char)text[last] & 0xc0) == 0x80)
        last--;
    if (text[last] == '\'')
        return "JSON's strings take double quotes";
    if (text[last] == '/' || text[last] == '#')
        return "JSON has no comments, but any object may have a \"description\"";
    size_t before = last;
    while (before && strchr(" \t\n", text[before - 1]))
        before--;
    if (before && text[before - 1] == ',' && (text[last] == '}' || text[last] == ']'))
        return "JSON has no comma after a last item";
    return lookalike_at(text + last);
}

/* A prompt may follow the object. More JSON may not: that is a brace out of place. */
static int check_end(const char *text, size_t length, size_t first_line, struct error *err)
{
    const char *rest = text + length + strspn(text + length, " \t\n");
    if (!*rest || !strchr(",:\"{}]", *rest))
        return 0;
    size_t line = first_line;
    for (const char *c = text; c < rest; c++)
        line += *c == '\n';
    return error_set(err, ERROR_INVALID, "line %zu: '%c' after the end of the machine", line,
                     *rest);
}

json_t *json_text_read(const char *text, size_t first_line, struct error *err)
{
    if (json_check_size(text, strlen(text), err) < 0)
        return NULL;
    json_error_t failure;
    AUTO_JSON json_t *root =
        json_loads(text, JSON_DISABLE_EOF_CHECK | JSON_REJECT_DUPLICATES, &failure);
    if (root)
        return check_end(text, (size_t)failure.position, first_line, err) < 0 ? NULL : TAKE(root);
    const char *slip = name_slip(text, (size_t)failure.position);
    error_set(err, ERROR_INVALID, "line %zu: %s%s%s", first_line + (size_t)MAX(failure.line - 1, 0),
              failure.text, slip ? ": " : "", slip ? slip : "");
    return NULL;
}
