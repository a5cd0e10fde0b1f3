#include "inventory/label_text.h"

#include <ctype.h>
#include <stdio.h>

#include "base/text.h"

#define HASH_LENGTH 7 /* a dash and six digits */

static bool is_letter_or_digit(char c)
{
    return isascii(c) && isalnum((unsigned char)c);
}

static void cut_to(struct text *text, size_t length)
{
    while (length && !is_letter_or_digit(text->data[length - 1]))
        length--;
    text->length = length;
    text_add(text, "");
}

struct label_text label_text_make(const char *words, const char *suffix)
{
    AUTO_TEXT struct text clean = {0};
    bool after_space = false;
    for (const char *c = words; *c; c++) {
        after_space |= *c == ' ';
        if (!is_letter_or_digit(*c) && (!clean.length || !strchr("-_.", *c)))
            continue;
        if (after_space)
            text_separate(&clean, "-");
        after_space = false;
        text_add_bytes(&clean, c, 1);
    }
    cut_to(&clean, clean.length);

    size_t room = LABEL_MAX_LENGTH - strlen(suffix);
    if (clean.length > room) {
        unsigned hash = bytes_hash(clean.data, clean.length) & 0xffffff;
        cut_to(&clean, room - HASH_LENGTH);
        text_addf(&clean, "-%06x", hash);
    }
    text_add(&clean, clean.length ? suffix : suffix + strspn(suffix, "-_."));
    struct label_text label;
    STRING_COPY(label.text, text_get(&clean));
    return label;
}
