/* arena.h - owns the memory of a protobuf message while the message is built and sent. */
#pragma once
#include <protobuf-c/protobuf-c.h>

#include "base/macros.h"

/* Zero is the empty arena. */
struct arena {
    void **blocks;
    size_t count;
};

/* A message of this type with every field at its default. */
void *arena_message(struct arena *arena, const ProtobufCMessageDescriptor *type);

/* A copy with invalid UTF-8 and control characters escaped. Go peers reject invalid UTF-8. */
char *arena_string(struct arena *arena, const char *string);

/* For ARENA_APPEND. */
void *arena_grow(struct arena *arena, void *items, size_t count);

/* Appends a message or string to the repeated `field` of `message`, and gives it back. */
#define ARENA_APPEND(arena, message, field, item)                                    \
    ((message)->field = arena_grow((arena), (message)->field, (message)->n_##field), \
     (message)->field[(message)->n_##field++] = (item))

void arena_discard(struct arena *arena);
#define AUTO_ARENA AUTO(arena_discard)
