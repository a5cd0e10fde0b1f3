/* plugin.h - Nomad's device plugin API, answered from the probe's scans. */
#pragma once
#include <event2/event.h>

#include "base/host.h"
#include "config/config.h"

struct plugin;

/* Serves at `socket_path`, and ends the loop of `base` when Nomad says Shutdown. The driver is left
 * alone until Nomad asks about devices. `host` and `settings` are borrowed. */
struct plugin *plugin_new(struct event_base *base, const struct host_identity *host,
                          const struct config *settings, const char *socket_path,
                          struct error *err);
void plugin_free(struct plugin *plugin);
