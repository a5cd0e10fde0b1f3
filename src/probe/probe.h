/* probe.h - scans this host's cards in a child process, so that a broken driver can hang only the
 * child. The child lives on between scans, so that NVML need not start for each. */
#pragma once
#include <event2/event.h>

#include "base/host.h"
#include "inventory/node.h"
#include "probe/needs.h"

/* Names a folder that has the driver's files as / would have them. It is searched first. */
#define DRIVER_ROOT_VARIABLE "GPULOT_DRIVER_ROOT"

struct probe;

/* The child is the running program, started again. So every program that makes a probe calls this
 * first in main. It returns only if this process is not such a child. */
void probe_child_enter(int argc, char **argv);

/* Receives each scan, from the event loop and never from inside a call below. The callee frees
 * `node`, which is NULL if nothing has changed since the last scan.
 *
 * A scan never fails: a driver that is absent, broken or hung is a `driver_state`, and one card's
 * failure is that card's `health`. A card that fails keeps the facts that were last read. */
typedef void probe_scan_fn(struct node *node, void *context);

/* `deadline_ms` bounds each step, such as one card's queries. `host` is borrowed. */
struct probe *probe_new(struct event_base *base, const struct host_identity *host,
                        int64_t deadline_ms, probe_scan_fn *on_scan, void *context);
void probe_free(struct probe *probe);

/* Call first of all to have AMD's cards read too. With a NULL `sysfs_root` they are this host's
 * own, or none on a simulated machine. */
void probe_include_amd(struct probe *probe, const char *sysfs_root, const char *device_folder);

/* Call before the first scan, with the cards as an earlier process last saw them. They are then
 * listed even if they, or their driver, never answer. */
void probe_remember(struct probe *probe, const struct node *node);

/* Starts a scan unless one is under way; exactly one call of `on_scan` follows each start. A driver
 * or card that is known to hang is skipped, and retried in another process. */
void probe_read(struct probe *probe, struct scan_needs needs);

/* An open NVML blocks a card's reset, a change of MIG mode and the unloading of the module. While
 * the probe is released it has no child: a scan gives DRIVER_RELEASED with the cards last seen, and
 * no mode can be set. */
void probe_set_released(struct probe *probe, bool released);

/* Whether it is released, and its last child has exited. */
bool probe_has_let_go(const struct probe *probe);

/* Whether the PCI bus has a card of NVIDIA's, with or without a driver. */
bool probe_sees_nvidia(const struct probe *probe);

/* `failure` is NULL if the mode was set and read back. */
typedef void probe_mode_fn(const char *uuid, enum compute_mode mode, const char *failure,
                           void *context);

/* Queues the change. The event loop calls `done` once, unless the probe is freed first. */
void probe_set_mode(struct probe *probe, const char *uuid, enum compute_mode mode,
                    probe_mode_fn *done, void *context);
