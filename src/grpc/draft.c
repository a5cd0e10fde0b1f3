#include "grpc/draft.h"

#include "base/alloc.h"
#include "base/text.h"

static void *adopt(struct draft *draft, void *part)
{
    return *ARRAY_PUSH(draft->parts, draft->count) = part;
}

void *draft_message(struct draft *draft, const ProtobufCMessageDescriptor *type)
{
    void *message = adopt(draft, xcalloc(1, type->sizeof_message));
    protobuf_c_message_init(type, message);
    return message;
}

char *draft_string(struct draft *draft, const char *string)
{
    struct text text = {0};
    text_add_printable(&text, string);
    return adopt(draft, text_take(&text));
}

void *draft_grow(struct draft *draft, void *items, size_t count)
{
    if (count & (count - 1))
        return items;
    void *more = adopt(draft, xcalloc(count * 2, sizeof(void *)));
    return count ? memcpy(more, items, count * sizeof(void *)) : more;
}

void draft_discard(struct draft *draft)
{
    for (size_t i = 0; i < draft->count; i++)
        free(draft->parts[i]);
    free(draft->parts);
    *draft = (struct draft){0};
}
