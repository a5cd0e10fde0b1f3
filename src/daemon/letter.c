#include "daemon/letter.h"

#include "base/alloc.h"

void letter_seal(const json_t *letter, const struct text *attachment, struct text *sealed)
{
    AUTO_FREE char *text = json_compact(letter);
    text_add_bytes(sealed, text, strlen(text) + 1);
    if (attachment)
        text_add_bytes(sealed, attachment->data, attachment->length);
}

void letter_open(const struct text *sealed, struct message *letter)
{
    size_t start = strlen(text_get(sealed)) + 1;
    letter->body = json_loads(text_get(sealed), 0, NULL);
    if (start < sealed->length)
        text_add_bytes(&letter->attachment, sealed->data + start, sealed->length - start);
}
