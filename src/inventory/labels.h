/* labels.h - a node's Kubernetes labels: gpu-feature-discovery's, and our own under gpulot/. */
#pragma once
#include "base/error.h"
#include "base/strings.h"
#include "inventory/node.h"

enum mig_strategy { MIG_STRATEGY_NONE, MIG_STRATEGY_SINGLE, MIG_STRATEGY_MIXED };

MUST_USE int mig_strategy_parse(const char *text, enum mig_strategy *strategy, struct error *err);

/* Adds sorted key=value lines. Each is valid for Kubernetes, and follows from `node` alone. */
void labels_make(const struct node *node, enum mig_strategy strategy, struct strings *lines);
