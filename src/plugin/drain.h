/* drain.h - `drain` and `resume` for a plugin's whole node.
 *
 * A drain is a file in the plugin's state folder, which the running plugin looks at several times a
 * second. The plugin holds a lock on another file for as long as it may have the driver open. */
#pragma once
#include <event2/event.h>

#include "plugin/health_store.h"
#include "probe/probe.h"

struct drain_watch;

/* Applies any drain to `health` and `probe` at once, so call it before the first scan. From then on
 * it calls `on_change` when a scan is needed to show a change. The arguments are borrowed. */
struct drain_watch *drain_watch_new(struct event_base *base, struct health_store *health,
                                    struct probe *probe, void (*on_change)(void *context),
                                    void *context, struct error *err);
void drain_watch_free(struct drain_watch *watch);

/* The commands. `reason` may be NULL. With `release`, the first returns once the plugin has let go
 * of the driver. The second takes a card's UUID, or NULL for the node. */
MUST_USE int plugin_drain(const char *folder, const char *reason, bool release, struct error *err);
MUST_USE int plugin_resume(const char *folder, const char *uuid, struct error *err);
