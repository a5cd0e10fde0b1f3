/* spelling.h - suggestions for mistyped words. */
#pragma once
#include <stddef.h>

/* Set only `typed`, pass each valid word to spelling_offer, then call spelling_hint. */
struct spelling {
    const char *typed;
    char nearest[64];
    size_t slips;
};

/* Letter case and leading dashes do not count. Of words equally near, the first is kept. */
void spelling_offer(struct spelling *spelling, const char *word);

/* "; did you mean WORD?", or "" if no word was near. For use in one expression. */
struct hint {
    char text[96];
};
struct hint spelling_hint(const struct spelling *spelling);
