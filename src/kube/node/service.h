/* service.h - the `node` command: reads the cards, and keeps the kubelet and the Node told. */
#pragma once
#include "kube/common/program.h"

MUST_USE int kube_node_run(struct kube_program *program, struct error *err);
