/* backend.h - one vendor's cards, read by their own child processes, so that one vendor's hung
 * driver does not affect the other's cards. The calls are as in probe.h. */
#pragma once
#include "probe/probe.h"
#include "probe/wire.h"

struct backend;

struct backend *backend_new(struct event_base *base, const struct host_identity *host,
                            const struct probe_target *target, int64_t deadline_ms,
                            probe_scan_fn *on_scan, void *context);
void backend_free(struct backend *backend);

void backend_remember(struct backend *backend, const struct node *node);
void backend_read(struct backend *backend, struct scan_needs needs);
void backend_set_released(struct backend *backend, bool released);
bool backend_has_let_go(const struct backend *backend);
void backend_set_mode(struct backend *backend, const char *uuid, enum compute_mode mode,
                      probe_mode_fn *done, void *context);

/* Whether the PCI bus has NVIDIA cards, with or without a driver. */
bool backend_sees_nvidia(const struct backend *backend);
