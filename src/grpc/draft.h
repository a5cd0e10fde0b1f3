/* draft.h - owns the parts of a protobuf message while it is put together and sent. */
#pragma once
#include <protobuf-c/protobuf-c.h>

#include "base/macros.h"

/* Zero is the empty draft. */
struct draft {
    void **parts;
    size_t count;
};

/* A message of this type with every field at its default. */
void *draft_message(struct draft *draft, const ProtobufCMessageDescriptor *type);

/* A copy that is valid UTF-8, without which a Go peer rejects the whole message: stray bytes and
 * control characters are spelled out. */
char *draft_string(struct draft *draft, const char *string);

/* For DRAFT_APPEND. */
void *draft_grow(struct draft *draft, void *items, size_t count);

/* Appends a message or string to the repeated `field` of `message`, and gives it back. */
#define DRAFT_APPEND(draft, message, field, item)                                    \
    ((message)->field = draft_grow((draft), (message)->field, (message)->n_##field), \
     (message)->field[(message)->n_##field++] = (item))

void draft_discard(struct draft *draft);
#define AUTO_DRAFT AUTO(draft_discard)
