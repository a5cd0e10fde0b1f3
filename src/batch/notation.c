#include "batch/notation.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/strings.h"
#include "base/text.h"

#define DIGITS "0123456789"
#define WORD_BYTES 8

bool batch_is_number(const char *text)
{
    return *text && !text[strspn(text, DIGITS)];
}

int batch_time_parse(const char *text, int64_t *seconds, struct error *err)
{
    static const int64_t unit_s[] = {1, 60, 3600, 86400};
    AUTO_FREE char *copy = xstrdup(text);
    char *fraction = copy;
    AUTO_STRINGS struct strings fields = {0};
    strings_split(&fields, strsep(&fraction, "."), ':');
    bool good = fields.count <= ARRAY_LEN(unit_s) && (!fraction || batch_is_number(fraction));
    int64_t total = fraction && *fraction >= '5';
    for (size_t i = 0; good && i < fields.count; i++) {
        const char *field = fields.items[fields.count - 1 - i];
        int64_t number = 0;
        good =
            batch_is_number(field) && integer_parse(field, 0, DURATION_MAX_S, &number, NULL) == 0;
        total += number * unit_s[i];
    }
    if (!good || total > DURATION_MAX_S)
        return error_set(err, ERROR_INVALID,
                         "'%.80s' is not a time such as 02:30:00, of up to 100 years", text);
    *seconds = total;
    return 0;
}

struct label batch_time_label(int64_t seconds)
{
    struct label label;
    snprintf(label.text, sizeof label.text, "%02" PRId64 ":%02d:%02d", seconds / 3600,
             (int)(seconds / 60 % 60), (int)(seconds % 60));
    return label;
}

int batch_size_parse(const char *text, int64_t *mib, struct error *err)
{
    static const char prefixes[] = "kmgt";
    size_t length = strspn(text, DIGITS);
    if (length && text[length] == '.')
        length += 1 + strspn(text + length + 1, DIGITS);
    AUTO_FREE char *number = xstrndup(text, length);
    long double bytes = strtold(number, NULL);
    const char *unit = text + length;
    const char *prefix = *unit ? strchr(prefixes, tolower((unsigned char)*unit)) : NULL;
    if (prefix) {
        bytes *= (long double)(INT64_C(1024) << 10 * (prefix - prefixes));
        unit += 1 + (unit[1] == 'i');
    }
    if (tolower((unsigned char)*unit) == 'w')
        bytes *= WORD_BYTES;
    unit += *unit && strchr("bBwW", *unit);
    long double exact_mib = bytes / (1 << 20);
    if (!length || *unit || exact_mib > (long double)SIZE_MAX_MIB)
        return error_set(err, ERROR_INVALID, "'%.80s' is not a size such as 4000mb or 16gb", text);
    *mib = (int64_t)exact_mib + ((long double)(int64_t)exact_mib < exact_mib);
    return 0;
}

bool batch_same_host(const char *a, const char *b)
{
    size_t length = strcspn(a, ".");
    return length == strcspn(b, ".") && strncasecmp(a, b, length) == 0;
}
