/* layout.h - what a request cannot say: that a job has its hosts to itself, or that several of its
 * chunks share one. Pure.
 *
 * Every PBS job counts a CPU, so one that takes them all has the host to itself. That number
 * differs by host, so the tasks are dealt out to hosts when the job is submitted, and each lot is
 * then kept to hosts of that size. */
#pragma once
#include "pbs/host.h"

bool pbs_needs_layout(const struct pbs_resources *resources);

/* A new request in place of `request`, which has been through pbs_hosts_match. NULL, with a
 * finding, if the hosts cannot take it. With `begins_here` the submitter's host comes first. */
struct request *pbs_lay_out(const struct pbs_hosts *hosts, const struct pbs_resources *resources,
                            const struct request *request, bool begins_here,
                            struct pbs_diagnostics *diags);
