#include "web/range.h"

#include <strings.h>

#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"

static bool read_offset(const char *text, int64_t *offset)
{
    return !text[strspn(text, "0123456789")] &&
           integer_parse(text, 0, INT64_MAX - 1, offset, NULL) == 0;
}

struct range range_parse(const char *header)
{
    static const char unit[] = "bytes=";
    const struct range everything = {0};
    if (!header || strncasecmp(header, unit, strlen(unit)) != 0)
        return everything;
    AUTO_FREE char *before = xstrdup(header + strlen(unit));
    char *after = before;
    strsep(&after, "-");
    int64_t first = 0, last = INT64_MAX - 1;
    if (!after)
        return everything;
    if (!*before)
        return read_offset(after, &last) ? (struct range){true, UNKNOWN, last} : everything;
    if (!read_offset(before, &first) || (*after && !read_offset(after, &last)) || last < first)
        return everything;
    return (struct range){true, first, last - first + 1};
}

bool range_apply(struct range range, int64_t size, int64_t *first, int64_t *end)
{
    *first = 0;
    *end = size;
    if (!range.is_partial)
        return true;
    if (range.first == UNKNOWN) {
        *first = size - MIN(range.length, size);
        return range.length > 0;
    }
    *first = MIN(range.first, size);
    *end = *first + MIN(range.length, size - *first);
    return range.first < size;
}
