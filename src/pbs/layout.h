/* layout.h - expresses exclusive hosts, and chunks that share a host, as a request. Pure. Every PBS
 * job takes a CPU, so a job that takes them all has the host to itself. CPU counts differ, so tasks
 * are assigned to hosts at submission, then kept to hosts of that size. */
#pragma once
#include "pbs/host.h"

bool pbs_needs_layout(const struct pbs_resources *resources);

/* Returns a replacement for `request`, which has been through pbs_hosts_match; or NULL, with a
 * diagnostic, if the job does not fit. With `begins_here` the submitter's host comes first. */
struct request *pbs_lay_out(const struct pbs_hosts *hosts, const struct pbs_resources *resources,
                            const struct request *request, bool begins_here,
                            struct pbs_diagnostics *diags);
