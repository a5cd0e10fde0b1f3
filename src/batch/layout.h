/* layout.h - expresses exclusive hosts, and chunks that share a host, as a request. Pure. Every
 * batch job takes a CPU, so a job that takes them all has the host to itself. CPU counts differ, so
 * tasks are assigned to hosts at submission, then kept to hosts of that size. */
#pragma once
#include "batch/host.h"

bool batch_needs_layout(const struct batch_resources *resources);

/* Returns a replacement for `request`, which has been through batch_hosts_match; or NULL, with a
 * diagnostic, if the job does not fit. With `begins_here` the submitter's host comes first. */
struct request *batch_lay_out(const struct batch_hosts *hosts,
                              const struct batch_resources *resources,
                              const struct request *request, bool begins_here,
                              struct batch_diagnostics *diags);
