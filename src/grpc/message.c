#include "grpc/message.h"

#include <arpa/inet.h>
#include <stdbool.h>
#include <string.h>

#include "base/alloc.h"

#define PREFIX_BYTES 5

static int refuse_size(size_t length, struct grpc_status *status)
{
    return grpc_status_set(status, GRPC_RESOURCE_EXHAUSTED,
                           "a message of %zu bytes is over the limit of %d", length,
                           GRPC_MAX_MESSAGE_BYTES);
}

int grpc_message_write(struct evbuffer *out, const ProtobufCMessage *message,
                       struct grpc_status *status)
{
    size_t length = message ? protobuf_c_message_get_packed_size(message) : 0;
    if (length > GRPC_MAX_MESSAGE_BYTES)
        return refuse_size(length, status);
    AUTO_FREE uint8_t *bytes = xcalloc(PREFIX_BYTES + length, 1);
    memcpy(bytes + 1, &(uint32_t){htonl((uint32_t)length)}, sizeof(uint32_t));
    if (message)
        protobuf_c_message_pack(message, bytes + PREFIX_BYTES);
    evbuffer_add(out, bytes, PREFIX_BYTES + length);
    return 0;
}

ssize_t grpc_message_size(struct evbuffer *in, struct grpc_status *status)
{
    uint8_t prefix[PREFIX_BYTES];
    if (evbuffer_copyout(in, prefix, sizeof prefix) < PREFIX_BYTES)
        return 0;
    if (prefix[0])
        return grpc_status_set(status, GRPC_UNIMPLEMENTED, "compressed messages are not supported");
    uint32_t length;
    memcpy(&length, prefix + 1, sizeof length);
    length = ntohl(length);
    if (length > GRPC_MAX_MESSAGE_BYTES)
        return refuse_size(length, status);
    return PREFIX_BYTES + (ssize_t)length;
}

/* No field has that number, but protobuf-c lets one through if its tag is padded. */
static bool has_field_zero(const ProtobufCMessage *message)
{
    for (unsigned i = 0; i < message->n_unknown_fields; i++) {
        if (message->unknown_fields[i].tag == 0)
            return true;
    }
    return false;
}

int grpc_message_read(struct evbuffer *in, const ProtobufCMessageDescriptor *type,
                      ProtobufCMessage **message, struct grpc_status *status)
{
    *message = NULL;
    ssize_t size = grpc_message_size(in, status);
    if (size < 0)
        return -1;
    if (size == 0 || evbuffer_get_length(in) < (size_t)size)
        return 0;
    if (type)
        *message = protobuf_c_message_unpack(type, NULL, (size_t)size - PREFIX_BYTES,
                                             evbuffer_pullup(in, size) + PREFIX_BYTES);
    evbuffer_drain(in, (size_t)size);
    if (*message && has_field_zero(*message))
        grpc_message_clear(message);
    if (type && !*message)
        return grpc_status_set(status, GRPC_INTERNAL, "the message is not a valid %s",
                               type->short_name);
    return 1;
}

void grpc_message_clear(ProtobufCMessage **message)
{
    if (*message)
        protobuf_c_message_free_unpacked(TAKE(*message), NULL);
}
