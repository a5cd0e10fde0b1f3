#include "slurm/hostlist.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/alloc.h"
#include "base/text.h"
#include "batch/notation.h"

#define ITEM_SEPARATORS ", \t\n"
#define NAME_MOST_BYTES 255
#define NUMBER_MOST_DIGITS 15
#define BRACKETS_MOST 8

static int expand(const char *prefix, const char *rest, struct strings *hosts, struct error *err);

/* `range` is 7 or 01-03, and gives its width to each number. */
static int expand_range(const char *prefix, char *range, const char *rest, struct strings *hosts,
                        struct error *err)
{
    char *high = range;
    const char *low = strsep(&high, "-"), *end = high ? high : low;
    if (!batch_is_number(low) || !batch_is_number(end) ||
        MAX(strlen(low), strlen(end)) > NUMBER_MOST_DIGITS ||
        strtoll(low, NULL, 10) > strtoll(end, NULL, 10))
        return error_set(err, ERROR_INVALID, "'%.40s%s%.40s' is not a range of numbers", low,
                         high ? "-" : "", high ? high : "");
    for (int64_t number = strtoll(low, NULL, 10); number <= strtoll(end, NULL, 10); number++) {
        AUTO_FREE char *longer = xasprintf("%s%0*" PRId64, prefix, (int)strlen(low), number);
        if (expand(longer, rest, hosts, err) < 0)
            return -1;
    }
    return 0;
}

static int expand(const char *prefix, const char *rest, struct strings *hosts, struct error *err)
{
    size_t plain = strcspn(rest, "[]");
    const char *close = rest[plain] == '[' ? strchr(rest + plain, ']') : NULL;
    if (strlen(prefix) + plain > NAME_MOST_BYTES)
        return error_set(err, ERROR_INVALID, "a name is longer than %d bytes", NAME_MOST_BYTES);
    if (rest[plain] && !close)
        return error_set(err, ERROR_INVALID, "its brackets do not match");
    if (hosts->count == SLURM_HOSTS_MOST)
        return error_set(err, ERROR_INVALID, "it has more than %d hosts", SLURM_HOSTS_MOST);
    AUTO_FREE char *name = xasprintf("%s%.*s", prefix, (int)plain, rest);
    if (!close) {
        strings_add(hosts, name);
        return 0;
    }
    AUTO_FREE char *ranges = xstrndup(rest + plain + 1, (size_t)(close - rest) - plain - 1);
    for (char *left = ranges, *range; (range = strsep(&left, ","));) {
        if (expand_range(name, range, close + 1, hosts, err) < 0)
            return -1;
    }
    return 0;
}

int slurm_hostlist_expand(const char *text, struct strings *hosts, struct error *err)
{
    for (const char *at = text; *(at += strspn(at, ITEM_SEPARATORS));) {
        size_t length = 0, brackets = 0;
        for (bool inside = false; at[length] && (inside || !strchr(ITEM_SEPARATORS, at[length]));
             length++) {
            inside = at[length] == '[' || (inside && at[length] != ']');
            brackets += at[length] == '[';
        }
        if (brackets > BRACKETS_MOST)
            return error_set(err, ERROR_INVALID,
                             "a name in '%.80s' has more than %d pairs of brackets", text,
                             BRACKETS_MOST);
        AUTO_FREE char *item = xstrndup(at, length);
        if (expand("", item, hosts, err) < 0)
            return error_wrap(err, "'%.80s' is not a list of hosts", text);
        at += length;
    }
    return 0;
}

/* A name as a prefix and the number that it ends with. */
struct numbered {
    const char *name, *digits; /* which is "" if there is none */
    size_t prefix_length;
};

static struct numbered split_name(const char *name)
{
    size_t length = strlen(name), end = length;
    while (length && isdigit((unsigned char)name[length - 1]) && end - length < NUMBER_MOST_DIGITS)
        length--;
    return (struct numbered){name, name + length, length};
}

static bool has_same_prefix(struct numbered a, struct numbered b)
{
    return *a.digits && *b.digits && a.prefix_length == b.prefix_length &&
           strncmp(a.name, b.name, a.prefix_length) == 0;
}

static void add_ranges(struct text *list, char *const *names, size_t count)
{
    for (size_t first = 0, last = 0; first < count; first = ++last) {
        const char *low = split_name(names[first]).digits;
        for (; last + 1 < count; last++) {
            AUTO_FREE char *next = xasprintf(
                "%0*lld", (int)strlen(low), strtoll(low, NULL, 10) + (long long)(last + 1 - first));
            if (!string_equal(next, split_name(names[last + 1]).digits))
                break;
        }
        text_addf(list, "%s%s", first ? "," : "", low);
        if (last > first)
            text_addf(list, "-%s", split_name(names[last]).digits);
    }
}

char *slurm_hostlist_compress(const struct strings *hosts)
{
    struct text list = {0};
    for (size_t first = 0, last = 0; first < hosts->count; first = ++last) {
        struct numbered head = split_name(hosts->items[first]);
        while (last + 1 < hosts->count && has_same_prefix(head, split_name(hosts->items[last + 1])))
            last++;
        text_separate(&list, ",");
        if (last == first) {
            text_add(&list, head.name);
            continue;
        }
        text_addf(&list, "%.*s[", (int)head.prefix_length, head.name);
        add_ranges(&list, hosts->items + first, last - first + 1);
        text_add(&list, "]");
    }
    return text_take(&list);
}

static int compare_names(const void *a, const void *b)
{
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

void slurm_hostlist_sort(struct strings *hosts)
{
    if (hosts->count)
        qsort(hosts->items, hosts->count, sizeof *hosts->items, compare_names);
}
