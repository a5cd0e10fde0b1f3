/* message.h - protobuf messages in gRPC's framing: a flag byte, a 32-bit length, the message. */
#pragma once
#include <event2/buffer.h>
#include <protobuf-c/protobuf-c.h>

#include "grpc/status.h"

/* Go's default limit. We apply it in both directions. */
#define GRPC_MAX_MESSAGE_BYTES (4 << 20)

/* Appends `message`; NULL stands for any message with no fields. */
MUST_USE int grpc_message_write(struct evbuffer *out, const ProtobufCMessage *message,
                                struct grpc_status *status);

/* The framed size of the message that `in` begins with, or 0 if that is not yet known. Fails as
 * soon as it is known to be too big or compressed. */
MUST_USE ssize_t grpc_message_size(struct evbuffer *in, struct grpc_status *status);

/* Takes the first message from `in`: 1 if there was a whole one, 0 if not yet, -1 if it is bad.
 * With a NULL `type` its fields are ignored and *message is NULL. */
MUST_USE int grpc_message_read(struct evbuffer *in, const ProtobufCMessageDescriptor *type,
                               ProtobufCMessage **message, struct grpc_status *status);

/* Frees what grpc_message_read gave, and leaves NULL. */
void grpc_message_clear(ProtobufCMessage **message);
#define AUTO_MESSAGE AUTO(grpc_message_clear)
