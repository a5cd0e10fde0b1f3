#include "kube/common/quantity.h"

#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"

/* UNKNOWN for a suffix that gives a fraction, or none at all. */
static int64_t factor_of(const char *suffix)
{
    static const char *const decimal[] = {"", "k", "M", "G", "T", "P", "E"};
    static const char *const exponents[] = {"e0", "e3", "e6", "e9", "e12", "e15", "e18"};
    static const char *const binary[] = {"", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"};
    for (int64_t i = 0, thousands = 1; i < (int64_t)ARRAY_LEN(decimal); i++) {
        thousands *= i ? 1000 : 1;
        if (string_equal(suffix, decimal[i]) || string_equal(suffix, exponents[i]))
            return thousands;
        if (string_equal(suffix, binary[i]))
            return INT64_C(1) << 10 * i;
    }
    return UNKNOWN;
}

int64_t kube_quantity_parse(const char *text, int64_t max)
{
    size_t digits = strspn(text, "0123456789");
    AUTO_FREE char *number = xstrndup(text, digits);
    int64_t factor = factor_of(text + digits), value;
    if (factor == UNKNOWN || integer_parse(number, 0, max / factor, &value, NULL) < 0)
        return UNKNOWN;
    return value * factor;
}
