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

struct parser {
    const char *cursor;
    struct text posix; /* the input so far, translated for regcomp */
    int anchors, empty_choices;
    struct error *err;
};

static int parse_choices(struct parser *parser, int depth, struct piece *piece);

static void pass(struct parser *parser, size_t length)
{
    text_add_bytes(&parser->posix, parser->cursor, length);
    parser->cursor += length;
}

static int too_complex(const struct parser *parser)
{
    return error_set(parser->err, ERROR_INVALID,
                     "it is too complex: with repeats written out, the limits are %d characters, "
                     "%d of them optional, %d nested groups, %d anchors and %d empty alternatives",
                     PATTERN_MAX_ITEMS, MAX_OPTIONAL_ITEMS, MAX_DEPTH, MAX_ANCHORS,
                     MAX_EMPTY_CHOICES);
}

static int parse_escape(struct parser *parser)
{
    char letter = parser->cursor[1];
    if (letter == 'd' || letter == 'D') {
        text_add(&parser->posix, letter == 'd' ? "[0-9]" : "[^0-9]");
        parser->cursor += 2;
        return 0;
    }
    if (!letter || !strchr("wWsS.[]{}()*+?^$|\\/- ", letter))
        return error_set(parser->err, ERROR_INVALID, "'%.2s' is not supported", parser->cursor);
    pass(parser, 2);
    return 0;
}

static int parse_bracket(struct parser *parser)
{
    pass(parser, parser->cursor[1] == '^' ? 2 : 1);
    for (bool first = true; first || *parser->cursor != ']'; first = false) {
        const char *class_end =
            string_starts(parser->cursor, "[:") ? strstr(parser->cursor, ":]") : 0;
        if (!*parser->cursor)
            return error_set(parser->err, ERROR_INVALID, "a [ is not closed");
        if (string_starts(parser->cursor, "[.") || string_starts(parser->cursor, "[="))
            return error_set(parser->err, ERROR_INVALID, "'%.2s' is not supported", parser->cursor);
        if (string_starts(parser->cursor, "\\d")) {
            text_add(&parser->posix, "0-9");
            parser->cursor += 2;
        } else {
            pass(parser, class_end ? (size_t)(class_end - parser->cursor) + 2 : 1);
        }
    }
    pass(parser, 1);
    return 0;
}

static int parse_atom(struct parser *parser, int depth, struct piece *piece)
{
    char first = *parser->cursor;
    *piece = (struct piece){.items = 1, .may_be_empty = first == '^' || first == '$'};
    parser->anchors += piece->may_be_empty;
    if (strchr("*+?{", first))
        return error_set(parser->err, ERROR_INVALID, "'%c' has nothing to repeat", first);
    if (first == '\\')
        return parse_escape(parser);
    if (first == '[')
        return parse_bracket(parser);
    pass(parser, 1);
    if (first != '(')
        return 0;
    if (string_starts(parser->cursor, "?:"))
        parser->cursor += 2;
    if (parse_choices(parser, depth + 1, piece) < 0)
        return -1;
    if (*parser->cursor != ')')
        return error_set(parser->err, ERROR_INVALID, "a ( is not closed");
    pass(parser, 1);
    return 0;
}

static int parse_repeat(struct parser *parser, struct piece *piece)
{
    char sign = *parser->cursor;
    if (!sign || !strchr("*+?{", sign))
        return 0;
    if (piece->may_be_empty)
        return error_set(parser->err, ERROR_INVALID, "'%c' repeats what may be empty", sign);
    long least = sign == '+', copies = least + 1;
    const char *last = parser->cursor;
    if (sign == '{') {
        char *end = NULL;
        least = copies = strtol(parser->cursor + 1, &end, 10);
        if (*end == ',')
            copies = strtol(end + 1, &end, 10);
        if (*end != '}' || !isdigit((unsigned char)parser->cursor[1]))
            return error_set(parser->err, ERROR_INVALID, "a count is written {2}, {2,} or {2,4}");
        copies = MAX(MAX(least, copies), 1);
        last = end;
    }
    copies = MIN(copies, PATTERN_MAX_ITEMS + 1);
    piece->optional_items = piece->optional_items * copies + MAX(copies - least, 0);
    piece->items *= copies;
    piece->may_be_empty = least == 0;
    pass(parser, (size_t)(last - parser->cursor) + 1);
    return 0;
}

static int parse_choices(struct parser *parser, int depth, struct piece *piece)
{
    if (depth > MAX_DEPTH)
        return too_complex(parser);
    *piece = (struct piece){.items = 1};
    for (;; pass(parser, 1)) {
        bool may_be_empty = true;
        while (*parser->cursor && !strchr("|)", *parser->cursor)) {
            struct piece next = {0};
            if (parse_atom(parser, depth, &next) < 0 || parse_repeat(parser, &next) < 0)
                return -1;
            piece->items += next.items;
            piece->optional_items += next.optional_items;
            may_be_empty &= next.may_be_empty;
            if (piece->items > PATTERN_MAX_ITEMS || piece->optional_items > MAX_OPTIONAL_ITEMS ||
                parser->anchors > MAX_ANCHORS)
                return too_complex(parser);
        }
        piece->may_be_empty |= may_be_empty;
        if (may_be_empty && ++parser->empty_choices > MAX_EMPTY_CHOICES)
            return too_complex(parser);
        if (*parser->cursor != '|')
            return 0;
    }
}

static int parse_and_compile(struct parser *parser, regex_t *compiled)
{
    int flags = REG_EXTENDED | REG_NOSUB;
    if (string_starts(parser->cursor, "(?i)")) {
        flags |= REG_ICASE;
        parser->cursor += strlen("(?i)");
    }
    if (parse_choices(parser, 0, &(struct piece){0}) < 0)
        return -1;
    if (*parser->cursor)
        return error_set(parser->err, ERROR_INVALID, "a ) has no (");
    int code = regcomp(compiled, text_get(&parser->posix), flags);
    if (code == 0)
        return 0;
    char words[128];
    regerror(code, compiled, words, sizeof words);
    return error_set(parser->err, ERROR_INVALID, "%s", words);
}

int pattern_compile(const char *text, regex_t *compiled, struct error *err)
{
    struct parser parser = {.cursor = text, .err = err};
    int result = parse_and_compile(&parser, compiled);
    text_clear(&parser.posix);
    return result < 0 ? error_wrap(err, "regular expression '%.80s'", text) : 0;
}
