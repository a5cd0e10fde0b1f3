/* preview.h - prints what the plugin would offer, and stores and claims nothing. */
#pragma once
#include <event2/event.h>

#include "base/host.h"
#include "nomad/options.h"

MUST_USE int preview(struct event_base *base, const struct host_identity *host,
                     int64_t probe_deadline_ms, const struct options *options, bool as_json,
                     struct error *err);
