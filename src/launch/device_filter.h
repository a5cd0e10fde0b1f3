/* device_filter.h - closes device nodes to a cgroup of version 2. */
#pragma once
#include "base/error.h"
#include "launch/devices.h"

/* Attaches a filter to the cgroup v2 folder `cgroup`. It lasts as long as the cgroup. */
MUST_USE int devices_deny_v2(const char *cgroup, const struct devices *denied, struct error *err);

/* The same, in place of any filter of this `name` that is there. With NULL it only removes that. */
MUST_USE int devices_replace_filter(const char *cgroup, const char *name,
                                    const struct devices *denied, struct error *err);
