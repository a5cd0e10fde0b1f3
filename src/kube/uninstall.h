/* uninstall.h - the `uninstall` command, which the chart runs before Helm deletes its objects.
 *
 * It marks each Node on which the release has a plugin, stops the plugins and the scheduler, and
 * then removes their labels, annotations, capacity, ResourceSlices and Leases. A plugin that finds
 * the mark as it stops clears its own host. */
#pragma once
#include "kube/common/program.h"

MUST_USE int kube_uninstall_run(struct kube_program *program, struct error *err);
