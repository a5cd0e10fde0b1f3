#include "inventory/model.h"

#include <ctype.h>
#include <string.h>

static bool in_word(char c)
{
    return isalnum((unsigned char)c) || (unsigned char)c >= 0x80;
}

static const char *next_word(const char *text)
{
    while (*text && !in_word(*text))
        text++;
    return text;
}

/* Whether the word from `word` on ends at `at`, but for a letter such as the m of K40m. */
static bool ends_at(const char *word, const char *at)
{
    bool has_number = strcspn(word, "0123456789") < (size_t)(at - word);
    return !in_word(*at) || (isupper((unsigned char)*word) && has_number &&
                             islower((unsigned char)*at) && !in_word(at[1]));
}

/* Compares letters until both are at the end of a word, and then moves both past what matched. */
static bool take_words(const char **name, const char **wanted)
{
    const char *word = *name, *have = *name, *want = *wanted;
    while (*have && tolower((unsigned char)*have) == tolower((unsigned char)*want)) {
        have++;
        want++;
        if (ends_at(word, have) && !in_word(*want)) {
            *name = have;
            *wanted = want;
            return true;
        }
        if (!in_word(*have))
            word = have = next_word(have);
        want = next_word(want);
    }
    return false;
}

bool model_matches(const char *name, const char *wanted)
{
    wanted = next_word(wanted);
    for (name = next_word(name); *name && *wanted; name = next_word(name)) {
        if (take_words(&name, &wanted) && !*(wanted = next_word(wanted)))
            return true;
        while (in_word(*name))
            name++;
    }
    return false;
}

bool model_is_among(const char *name, const struct strings *models)
{
    for (size_t i = 0; i < models->count; i++) {
        if (model_matches(name, models->items[i]))
            return true;
    }
    return false;
}
