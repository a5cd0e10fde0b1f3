/* The C library expands repeats as it compiles, and takes exponential time over back-references
 * and over repeats of what may be empty. The daemon compiles what any user sends, so a pattern is
 * measured first. */
#include "request/pattern.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/text.h"

#define MAX_DEPTH 8
#define MAX_ANCHORS 8
#define MAX_EMPTY_CHOICES 4
#define MAX_OPTIONAL_ITEMS 32

/* A character, a bracket expression or a group. */
struct piece {
    long items, optional_items; /* with repeats written out */
    bool may_be_empty;
};

struct scan {
    const char *cursor;
    struct text posix; /* what has been read, as regcomp wants it */
    int anchors, empty_choices;
    struct error *err;
};

static int scan_choices(struct scan *scan, int depth, struct piece *piece);

static void pass(struct scan *scan, size_t length)
{
    text_add_bytes(&scan->posix, scan->cursor, length);
    scan->cursor += length;
}

static int too_complex(const struct scan *scan)
{
    return error_set(scan->err, ERROR_INVALID,
                     "it is too complex: with repeats written out, the limits are %d characters, "
                     "%d of them optional, %d nested groups, %d anchors and %d empty alternatives",
                     PATTERN_MAX_ITEMS, MAX_OPTIONAL_ITEMS, MAX_DEPTH, MAX_ANCHORS,
                     MAX_EMPTY_CHOICES);
}

static int scan_escape(struct scan *scan)
{
    char letter = scan->cursor[1];
    if (letter == 'd' || letter == 'D') {
        text_add(&scan->posix, letter == 'd' ? "[0-9]" : "[^0-9]");
        scan->cursor += 2;
        return 0;
    }
    if (!letter || !strchr("wWsS.[]{}()*+?^$|\\/- ", letter))
        return error_set(scan->err, ERROR_INVALID, "'%.2s' is not supported", scan->cursor);
    pass(scan, 2);
    return 0;
}

static int scan_bracket(struct scan *scan)
{
    pass(scan, scan->cursor[1] == '^' ? 2 : 1);
    for (bool first = true; first || *scan->cursor != ']'; first = false) {
        const char *class_end = string_starts(scan->cursor, "[:") ? strstr(scan->cursor, ":]") : 0;
        if (!*scan->cursor)
            return error_set(scan->err, ERROR_INVALID, "a [ is not closed");
        if (string_starts(scan->cursor, "[.") || string_starts(scan->cursor, "[="))
            return error_set(scan->err, ERROR_INVALID, "'%.2s' is not supported", scan->cursor);
        if (string_starts(scan->cursor, "\\d")) {
            text_add(&scan->posix, "0-9");
            scan->cursor += 2;
        } else {
            pass(scan, class_end ? (size_t)(class_end - scan->cursor) + 2 : 1);
        }
    }
    pass(scan, 1);
    return 0;
}

static int scan_atom(struct scan *scan, int depth, struct piece *piece)
{
    char first = *scan->cursor;
    *piece = (struct piece){.items = 1, .may_be_empty = first == '^' || first == '$'};
    scan->anchors += piece->may_be_empty;
    if (strchr("*+?{", first))
        return error_set(scan->err, ERROR_INVALID, "'%c' has nothing to repeat", first);
    if (first == '\\')
        return scan_escape(scan);
    if (first == '[')
        return scan_bracket(scan);
    pass(scan, 1);
    if (first != '(')
        return 0;
    if (string_starts(scan->cursor, "?:"))
        scan->cursor += 2;
    if (scan_choices(scan, depth + 1, piece) < 0)
        return -1;
    if (*scan->cursor != ')')
        return error_set(scan->err, ERROR_INVALID, "a ( is not closed");
    pass(scan, 1);
    return 0;
}

static int scan_repeat(struct scan *scan, struct piece *piece)
{
    char sign = *scan->cursor;
    if (!sign || !strchr("*+?{", sign))
        return 0;
    if (piece->may_be_empty)
        return error_set(scan->err, ERROR_INVALID, "'%c' repeats what may be empty", sign);
    long least = sign == '+', copies = least + 1;
    const char *last = scan->cursor;
    if (sign == '{') {
        char *end = NULL;
        least = copies = strtol(scan->cursor + 1, &end, 10);
        if (*end == ',')
            copies = strtol(end + 1, &end, 10);
        if (*end != '}' || !isdigit((unsigned char)scan->cursor[1]))
            return error_set(scan->err, ERROR_INVALID, "a count is written {2}, {2,} or {2,4}");
        copies = MAX(MAX(least, copies), 1);
        last = end;
    }
    copies = MIN(copies, PATTERN_MAX_ITEMS + 1);
    piece->optional_items = piece->optional_items * copies + MAX(copies - least, 0);
    piece->items *= copies;
    piece->may_be_empty = least == 0;
    pass(scan, (size_t)(last - scan->cursor) + 1);
    return 0;
}

static int scan_choices(struct scan *scan, int depth, struct piece *piece)
{
    if (depth > MAX_DEPTH)
        return too_complex(scan);
    *piece = (struct piece){.items = 1};
    for (;; pass(scan, 1)) {
        bool may_be_empty = true;
        while (*scan->cursor && !strchr("|)", *scan->cursor)) {
            struct piece next = {0};
            if (scan_atom(scan, depth, &next) < 0 || scan_repeat(scan, &next) < 0)
                return -1;
            piece->items += next.items;
            piece->optional_items += next.optional_items;
            may_be_empty &= next.may_be_empty;
            if (piece->items > PATTERN_MAX_ITEMS || piece->optional_items > MAX_OPTIONAL_ITEMS ||
                scan->anchors > MAX_ANCHORS)
                return too_complex(scan);
        }
        piece->may_be_empty |= may_be_empty;
        if (may_be_empty && ++scan->empty_choices > MAX_EMPTY_CHOICES)
            return too_complex(scan);
        if (*scan->cursor != '|')
            return 0;
    }
}

static int scan_and_compile(struct scan *scan, regex_t *compiled)
{
    int flags = REG_EXTENDED | REG_NOSUB;
    if (string_starts(scan->cursor, "(?i)")) {
        flags |= REG_ICASE;
        scan->cursor += strlen("(?i)");
    }
    if (scan_choices(scan, 0, &(struct piece){0}) < 0)
        return -1;
    if (*scan->cursor)
        return error_set(scan->err, ERROR_INVALID, "a ) has no (");
    int code = regcomp(compiled, text_get(&scan->posix), flags);
    if (code == 0)
        return 0;
    char words[128];
    regerror(code, compiled, words, sizeof words);
    return error_set(scan->err, ERROR_INVALID, "%s", words);
}

int pattern_compile(const char *text, regex_t *compiled, struct error *err)
{
    struct scan scan = {.cursor = text, .err = err};
    int result = scan_and_compile(&scan, compiled);
    text_clear(&scan.posix);
    return result < 0 ? error_wrap(err, "regular expression '%.80s'", text) : 0;
}
