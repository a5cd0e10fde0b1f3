/* replies.h - our answers as Nomad's messages. Each belongs to `arena`. */
#pragma once
#include "grpc/arena.h"
#include "nomad/reserve.h"

const ProtobufCMessage *reply_info(struct arena *arena);
const ProtobufCMessage *reply_schema(struct arena *arena);
const ProtobufCMessage *reply_fingerprint(struct arena *arena, const struct device_list *list);
const ProtobufCMessage *reply_reservation(struct arena *arena,
                                          const struct reservation *reservation);
