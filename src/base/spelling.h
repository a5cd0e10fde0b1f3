/* spelling.h - what a mistyped word was meant to be. */
#pragma once
#include <stddef.h>

/* Begin with only `typed` set, offer each word that would have been right, then ask for the hint.
 */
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
