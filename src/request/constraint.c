#include "request/constraint.h"

#include <ctype.h>
#include <strings.h>

#include "base/alloc.h"
#include "base/strings.h"
#include "base/text.h"
#include "request/pattern.h"
#include "request/version.h"

enum test {
    TEST_EQUAL,
    TEST_UNEQUAL,
    TEST_LESS,
    TEST_AT_MOST,
    TEST_MORE,
    TEST_AT_LEAST,
    TEST_REGEXP,
    TEST_VERSION,
    TEST_CONTAINS_ALL,
    TEST_CONTAINS_ANY,
    TEST_IS_SET,
    TEST_IS_NOT_SET,
};

static const struct {
    const char *name;
    enum test test;
} operators[] = {
    {"=", TEST_EQUAL},
    {"==", TEST_EQUAL},
    {"is", TEST_EQUAL},
    {"!=", TEST_UNEQUAL},
    {"not", TEST_UNEQUAL},
    {"<", TEST_LESS},
    {"<=", TEST_AT_MOST},
    {">", TEST_MORE},
    {">=", TEST_AT_LEAST},
    {"regexp", TEST_REGEXP},
    {"version", TEST_VERSION},
    {"semver", TEST_VERSION},
    {"set_contains", TEST_CONTAINS_ALL},
    {"set_contains_all", TEST_CONTAINS_ALL},
    {"set_contains_any", TEST_CONTAINS_ANY},
    {"is_set", TEST_IS_SET},
    {"is_not_set", TEST_IS_NOT_SET},
};

struct constraint {
    char *text, *name;
    const struct attribute *attribute;
    enum test test;
    char *value;

    /* `value`, parsed into whichever of these forms the attribute and the test need. */
    int64_t number; /* a size is in MiB */
    bool by_sold_size;
    struct version version;
    struct strings items;
    regex_t pattern;
    bool has_pattern;
};

static const char symbols[] = "=!<>~";
static const char spaces[] = " \t\r\n";

/* Takes a run of symbols, or of anything else up to a space. The caller frees it. */
static char *take_token(const char **cursor)
{
    const char *start = *cursor + strspn(*cursor, spaces);
    size_t length = strspn(start, symbols);
    if (length == 0)
        length = MIN(strcspn(start, spaces), strcspn(start, symbols));
    *cursor = start + length;
    return xstrndup(start, length);
}

/* The caller frees the result. */
static char *unquoted(const char *rest)
{
    AUTO_FREE char *copy = xstrdup(rest);
    const char *value = string_trim(copy);
    size_t length = strlen(value);
    bool quoted = length >= 2 && strchr("'\"", *value) && value[length - 1] == *value;
    return quoted ? xstrndup(value + 1, length - 2) : xstrdup(value);
}

static int parse_operator(const char *name, enum test *test, struct error *err)
{
    AUTO_TEXT struct text known = {0};
    for (size_t i = 0; i < ARRAY_LEN(operators); i++) {
        if (strcasecmp(operators[i].name, name) == 0) {
            *test = operators[i].test;
            return 0;
        }
        text_separate(&known, " ");
        text_add(&known, operators[i].name);
    }
    return error_set(err, ERROR_INVALID, "unknown operator '%.80s'; the operators are %s", name,
                     text_get(&known));
}

static int parse_size(struct constraint *constraint, struct error *err)
{
    enum attribute_type type = constraint->attribute->type;
    const char *value = constraint->value;
    if (type != ATTRIBUTE_SIZE && !isalpha((unsigned char)value[strlen(value) - 1])) {
        if (integer_parse(value, 0, SIZE_MAX_MIB, &constraint->number, err) < 0)
            return -1;
        constraint->number *= type == ATTRIBUTE_GIB ? 1024 : 1;
        return 0;
    }
    struct size size = {0};
    if (size_parse(value, &size, err) < 0)
        return -1;
    constraint->number = size.mib;
    constraint->by_sold_size = type == ATTRIBUTE_SIZE && size.in_gib;
    return 0;
}

static int parse_comparand(struct constraint *constraint, struct error *err)
{
    static const char *const flags[] = {"true", "false"};
    const char *value = constraint->value;
    switch (constraint->attribute->type) {
    case ATTRIBUTE_TEXT:
        return 0;
    case ATTRIBUTE_FLAG:
        if (string_index(flags, ARRAY_LEN(flags), value) < 0)
            return error_set(err, ERROR_INVALID, "'%.80s' is not true or false", value);
        return 0;
    case ATTRIBUTE_VERSION:
        if (!version_parse(value, &constraint->version))
            return error_set(err, ERROR_INVALID, "'%.80s' is not a version such as 8.6", value);
        return 0;
    case ATTRIBUTE_NUMBER:
        return integer_parse(value, 0, INT32_MAX, &constraint->number, err);
    default:
        return parse_size(constraint, err);
    }
}

static int parse_value(struct constraint *constraint, const char *operator_name, struct error *err)
{
    const char *value = constraint->value;
    if (constraint->test == TEST_IS_SET || constraint->test == TEST_IS_NOT_SET)
        return *value ? error_set(err, ERROR_INVALID, "%s takes no value", operator_name) : 0;
    if (!*value)
        return error_set(err, ERROR_INVALID, "%s needs a value after it", operator_name);
    switch (constraint->test) {
    case TEST_REGEXP:
        constraint->has_pattern = pattern_compile(value, &constraint->pattern, err) == 0;
        return constraint->has_pattern ? 0 : -1;
    case TEST_VERSION:
        if (constraint->attribute->type != ATTRIBUTE_VERSION)
            return error_set(err, ERROR_INVALID, "%s is not a version",
                             constraint->attribute->name);
        if (!version_range_valid(value))
            return error_set(err, ERROR_INVALID, "'%.80s' is not a range such as '>= 550, < 600'",
                             value);
        return 0;
    case TEST_CONTAINS_ALL:
    case TEST_CONTAINS_ANY:
        strings_split(&constraint->items, value, ',');
        return 0;
    default:
        return parse_comparand(constraint, err);
    }
}

static int parse(struct constraint *constraint, struct error *err)
{
    const char *cursor = constraint->text;
    const char *name = constraint->name = take_token(&cursor);
    AUTO_FREE char *operator_name = take_token(&cursor);
    if (!*operator_name || strchr(symbols, *name))
        return error_set(err, ERROR_INVALID,
                         "'%.80s' is not ATTRIBUTE OPERATOR VALUE, such as 'memory >= 40G'; quote "
                         "it for the shell",
                         constraint->text);
    constraint->attribute = attribute_find(name, err);
    if (!constraint->attribute || parse_operator(operator_name, &constraint->test, err) < 0)
        return -1;
    constraint->value = unquoted(cursor);
    if (parse_value(constraint, operator_name, err) < 0)
        return error_wrap(err, "%s", constraint->attribute->name);
    return 0;
}

struct constraint *constraint_parse(const char *text, struct error *err)
{
    if (strlen(text) > CONSTRAINT_MAX_BYTES) {
        error_set(err, ERROR_INVALID, "a constraint is at most %d bytes", CONSTRAINT_MAX_BYTES);
        return NULL;
    }
    struct constraint *constraint = xcalloc(1, sizeof *constraint);
    constraint->text = xstrdup(text);
    if (parse(constraint, err) == 0)
        return constraint;
    constraint_free(constraint);
    return NULL;
}

void constraint_free(struct constraint *constraint)
{
    if (!constraint)
        return;
    if (constraint->has_pattern)
        regfree(&constraint->pattern);
    strings_clear(&constraint->items);
    free(constraint->value);
    free(constraint->name);
    free(constraint->text);
    free(constraint);
}

const char *constraint_text(const struct constraint *constraint)
{
    return constraint->text;
}

bool constraint_is_on_host(const struct constraint *constraint)
{
    return attribute_is_of_host(constraint->attribute);
}

void constraint_explain(const struct constraint *constraint, const struct node *node,
                        const struct gpu *gpu, const struct mig_slice *slice, struct text *words)
{
    const struct attribute *attribute = constraint->attribute;
    struct attribute_value value = attribute_read(attribute, constraint->name, node, gpu, slice);
    text_addf(words, "fails '%.200s': its %.200s is %s%s", constraint->text,
              attribute_is_of_host(attribute) ? constraint->name : attribute->name,
              *value.text ? value.text : "unknown",
              *value.text && attribute->type == ATTRIBUTE_SIZE ? " MiB" : "");
}

/* Sets *order as strcmp(actual, the constraint's value) would. False if they are not comparable. */
static bool compare(const struct constraint *constraint, const struct attribute_value *actual,
                    int *order)
{
    enum attribute_type type = constraint->attribute->type;
    struct version version;
    if (type == ATTRIBUTE_TEXT || type == ATTRIBUTE_FLAG) {
        *order = strcasecmp(actual->text, constraint->value);
    } else if (type != ATTRIBUTE_VERSION) {
        int64_t number = actual->number * (type == ATTRIBUTE_GIB ? 1024 : 1);
        *order = (number > constraint->number) - (number < constraint->number);
    } else if (version_parse(actual->text, &version)) {
        *order = version_compare(&version, &constraint->version);
    } else {
        return false;
    }
    return true;
}

static bool comparison_holds(enum test test, int order)
{
    if (order == 0)
        return test == TEST_EQUAL || test == TEST_AT_MOST || test == TEST_AT_LEAST;
    if (order < 0)
        return test == TEST_UNEQUAL || test == TEST_LESS || test == TEST_AT_MOST;
    return test == TEST_UNEQUAL || test == TEST_MORE || test == TEST_AT_LEAST;
}

static size_t items_found(const struct strings *wanted, const char *list)
{
    AUTO_STRINGS struct strings present = {0};
    strings_split(&present, list, ',');
    size_t found = 0;
    for (size_t i = 0; i < wanted->count; i++)
        found +=
            string_index((const char *const *)present.items, present.count, wanted->items[i]) >= 0;
    return found;
}

bool constraint_holds(const struct constraint *constraint, const struct node *node,
                      const struct gpu *gpu, const struct mig_slice *slice)
{
    struct attribute_value actual =
        attribute_read(constraint->attribute, constraint->name, node, gpu, slice);
    if (!*actual.text)
        return constraint->test == TEST_IS_NOT_SET || constraint->test == TEST_UNEQUAL;
    if (constraint->by_sold_size) {
        int64_t sold_gib = attribute_nominal_gib(node, gpu, slice);
        actual.number = sold_gib == UNKNOWN ? actual.number : sold_gib * 1024;
    }

    struct version version;
    int order = 0;
    switch (constraint->test) {
    case TEST_IS_SET:
    case TEST_IS_NOT_SET:
        return constraint->test == TEST_IS_SET;
    case TEST_REGEXP:
        return regexec(&constraint->pattern, actual.text, 0, NULL, 0) == 0;
    case TEST_VERSION:
        return version_parse(actual.text, &version) &&
               version_in_range(&version, constraint->value);
    case TEST_CONTAINS_ALL:
        return items_found(&constraint->items, actual.text) == constraint->items.count;
    case TEST_CONTAINS_ANY:
        return items_found(&constraint->items, actual.text) > 0;
    default:
        return compare(constraint, &actual, &order) && comparison_holds(constraint->test, order);
    }
}
