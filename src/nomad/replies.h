/* replies.h - our answers as Nomad's messages. Each belongs to `draft`. */
#pragma once
#include "grpc/draft.h"
#include "nomad/reserve.h"

const ProtobufCMessage *reply_info(struct draft *draft);
const ProtobufCMessage *reply_schema(struct draft *draft);
const ProtobufCMessage *reply_fingerprint(struct draft *draft, const struct offer *offer);
const ProtobufCMessage *reply_reservation(struct draft *draft,
                                          const struct reservation *reservation);
