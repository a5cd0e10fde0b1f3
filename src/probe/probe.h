/* probe.h - reads this host's cards through a child process, so that a sick driver can hang only
 * the child. The child lives on between readings: NVML's start-up is paid once. */
#pragma once
#include <event2/event.h>

#include "base/host.h"
#include "inventory/node.h"

struct probe;

/* The child is the running program, started again. So every program that makes a probe calls this
 * first in main. It returns only if this process is not such a child. */
void probe_child_enter(int argc, char **argv);

/* Gets each reading, from the event loop and never from inside a call below. `node` is the
 * callee's to free, or NULL if nothing has changed since the last one.
 *
 * There is always a reading: a driver that is absent, broken or hung is a `driver_state`, and one
 * card's failure is that card's `health`. What was learnt of a card is kept when it fails. */
typedef void probe_scan_fn(struct node *node, void *context);

/* `deadline_ms` bounds each step, such as one card's queries. `host` is borrowed. */
struct probe *probe_new(struct event_base *base, const struct host_identity *host,
                        int64_t deadline_ms, probe_scan_fn *on_scan, void *context);
void probe_free(struct probe *probe);

/* Call first of all to have AMD's cards read too. With a NULL `sysfs_root` they are this host's
 * own, or none on a simulated machine. */
void probe_include_amd(struct probe *probe, const char *sysfs_root, const char *device_folder);

/* Call before the first reading, with the cards as an earlier process last saw them. They are then
 * listed even if they, or their driver, never answer this one. */
void probe_remember(struct probe *probe, const struct node *node);

/* Starts a reading unless one is under way; exactly one call of `on_scan` follows each start. A
 * driver or card that is known to hang does not delay it: such a one is tried again on the side. */
void probe_read(struct probe *probe);

/* Every reading that is started from now on also has the `meters` of each healthy card. */
void probe_ask_for_meters(struct probe *probe);

/* The next reading that is started has them, and that one alone. */
void probe_meter_once(struct probe *probe);

/* `failure` is NULL if the mode was set and read back. */
typedef void probe_mode_fn(const char *uuid, enum compute_mode mode, const char *failure,
                           void *context);

/* Queues the change behind whatever was asked before; `done` is called once, from the event loop,
 * unless the probe is freed first. */
void probe_set_mode(struct probe *probe, const char *uuid, enum compute_mode mode,
                    probe_mode_fn *done, void *context);
