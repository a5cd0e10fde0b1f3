#include "request/version.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/strings.h"
#include "base/text.h"

bool version_parse(const char *text, struct version *version)
{
    *version = (struct version){0};
    text += *text == 'v';
    while (version->count < VERSION_MAX_PARTS && isdigit((unsigned char)*text)) {
        char *end = NULL;
        version->parts[version->count++] = strtol(text, &end, 10);
        if (*end != '.')
            return *end == '\0';
        text = end + 1;
    }
    return false;
}

/* The index of the first part in which the versions differ, or VERSION_MAX_PARTS. */
static size_t first_difference(const struct version *a, const struct version *b)
{
    size_t i = 0;
    while (i < VERSION_MAX_PARTS && a->parts[i] == b->parts[i])
        i++;
    return i;
}

int version_compare(const struct version *a, const struct version *b)
{
    size_t i = first_difference(a, b);
    return i == VERSION_MAX_PARTS ? 0 : a->parts[i] < b->parts[i] ? -1 : 1;
}

/* 1 if `version` meets the term, 0 if not, and -1 if the term is malformed. */
static int meets_term(const struct version *version, const char *term)
{
    /* Each sign comes before its own prefixes. */
    static const struct {
        const char *sign;
        bool below, equal, above;
    } signs[] = {
        {"~>", false, true, true}, {">=", false, true, true},  {"<=", true, true, false},
        {"!=", true, false, true}, {"==", false, true, false}, {">", false, false, true},
        {"<", true, false, false}, {"=", false, true, false},  {"", false, true, false},
    };
    size_t i = 0;
    while (!string_starts(term, signs[i].sign))
        i++;
    const char *number = term + strlen(signs[i].sign);
    struct version bound;
    if (!version_parse(number + strspn(number, " \t"), &bound))
        return -1;
    /* "~> 12.4" lets only the last part that is written grow. */
    if (*term == '~' && first_difference(version, &bound) + 1 < bound.count)
        return 0;
    int order = version_compare(version, &bound);
    return order < 0 ? signs[i].below : order == 0 ? signs[i].equal : signs[i].above;
}

static int meets_range(const struct version *version, const char *range)
{
    AUTO_STRINGS struct strings terms = {0};
    strings_split(&terms, range, ',');
    int least = 1;
    for (size_t i = 0; i < terms.count; i++) {
        int met = meets_term(version, terms.items[i]);
        least = MIN(least, met);
    }
    return least;
}

bool version_range_valid(const char *range)
{
    return meets_range(&(struct version){0}, range) >= 0;
}

bool version_in_range(const struct version *version, const char *range)
{
    return meets_range(version, range) > 0;
}
