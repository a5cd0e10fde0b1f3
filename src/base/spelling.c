#include "base/spelling.h"

#include <ctype.h>
#include <stdio.h>

#include "base/text.h"

#define WORD_MAX_BYTES 48
#define ABBREVIATION_LEAST 3
#define ABBREVIATION_SLIPS 2

static bool alike(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* A slip adds, drops or changes one letter, or swaps two neighbours. */
static size_t count_slips(const char *a, const char *b)
{
    size_t a_length = strlen(a), b_length = strlen(b);
    size_t slips[WORD_MAX_BYTES + 1][WORD_MAX_BYTES + 1];
    for (size_t i = 0; i <= a_length; i++) {
        for (size_t j = 0; j <= b_length; j++) {
            if (!i || !j) {
                slips[i][j] = i + j;
                continue;
            }
            size_t least = MIN(slips[i - 1][j], slips[i][j - 1]) + 1;
            least = MIN(least, slips[i - 1][j - 1] + !alike(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && alike(a[i - 1], b[j - 2]) && alike(a[i - 2], b[j - 1]))
                least = MIN(least, slips[i - 2][j - 2] + 1);
            slips[i][j] = least;
        }
    }
    return slips[a_length][b_length];
}

void spelling_offer(struct spelling *spelling, const char *word)
{
    const char *typed = spelling->typed + strspn(spelling->typed, "-");
    const char *right = word + strspn(word, "-");
    size_t length = strlen(typed);
    if (length < 2 || length > WORD_MAX_BYTES || strlen(right) > WORD_MAX_BYTES)
        return;
    size_t slips = count_slips(typed, right);
    if (length >= ABBREVIATION_LEAST && string_starts(right, typed))
        slips = MIN(slips, ABBREVIATION_SLIPS);
    else if (slips > (length > 5 ? 2 : 1))
        return;
    if (!*spelling->nearest || slips < spelling->slips) {
        STRING_COPY(spelling->nearest, word);
        spelling->slips = slips;
    }
}

struct hint spelling_hint(const struct spelling *spelling)
{
    struct hint hint = {""};
    if (*spelling->nearest)
        snprintf(hint.text, sizeof hint.text, "; did you mean %s?", spelling->nearest);
    return hint;
}
