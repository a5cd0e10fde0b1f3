#include "grpc/arena.h"

#include "base/alloc.h"
#include "base/text.h"

static void *adopt(struct arena *arena, void *block)
{
    return *ARRAY_PUSH(arena->blocks, arena->count) = block;
}

void *arena_message(struct arena *arena, const ProtobufCMessageDescriptor *type)
{
    void *message = adopt(arena, xcalloc(1, type->sizeof_message));
    protobuf_c_message_init(type, message);
    return message;
}

char *arena_string(struct arena *arena, const char *string)
{
    struct text text = {0};
    text_add_printable(&text, string);
    return adopt(arena, text_take(&text));
}

void *arena_grow(struct arena *arena, void *items, size_t count)
{
    if (count & (count - 1))
        return items;
    void *more = adopt(arena, xcalloc(count * 2, sizeof(void *)));
    return count ? memcpy(more, items, count * sizeof(void *)) : more;
}

void arena_discard(struct arena *arena)
{
    for (size_t i = 0; i < arena->count; i++)
        free(arena->blocks[i]);
    free(arena->blocks);
    *arena = (struct arena){0};
}
