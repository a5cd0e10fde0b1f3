/* service.h - the `webhook` command. It needs no scheduler of ours, and every replica serves. */
#pragma once
#include "kube/common/program.h"

MUST_USE int kube_webhook_run(struct kube_program *program, struct error *err);
