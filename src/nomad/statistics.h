/* statistics.h - what each device is doing, under nomad-device-nvidia's names and units. */
#pragma once
#include "grpc/arena.h"
#include "nomad/device_list.h"

/* A share has its whole card's figures, and a MIG slice its own memory and its card's other
 * figures. What is not known is the string "N/A". The message belongs to `arena`. */
const ProtobufCMessage *statistics_make(struct arena *arena, const struct device_list *list,
                                        const struct node *node, int64_t now_ms);
