/* service.h - the `node` command: scans the cards, and reports them to the kubelet and the Node. */
#pragma once
#include "kube/common/program.h"

MUST_USE int kube_node_run(struct kube_program *program, struct error *err);
