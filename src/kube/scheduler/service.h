/* service.h - the `scheduler` command: its routes, and the Lease that decides who serves them. */
#pragma once
#include "kube/common/program.h"

MUST_USE int kube_scheduler_run(struct kube_program *program, struct error *err);
