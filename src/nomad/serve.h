/* serve.h - running as a child of the Nomad agent: the handshake, and when to exit. */
#pragma once
#include <event2/event.h>
#include <stdbool.h>

#include "base/host.h"
#include "config/config.h"

/* Whether Nomad, and not a person, started this process. */
bool launched_by_nomad(void);

/* Runs the plugin until Nomad shuts it down or dies, or SIGTERM arrives. */
MUST_USE int serve(struct event_base *base, const struct host_identity *host,
                   const struct config *settings, struct error *err);
