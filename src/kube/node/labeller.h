/* labeller.h - keeps a host's labels current, in a feature file, on its Node, or both. */
#pragma once
#include "kube/api/client.h"
#include "kube/common/program.h"

struct kube_labeller;

/* `api` is needed only for --label-node. */
struct kube_labeller *kube_labeller_new(struct kube_program *program, struct kube_api *api);

/* Removes the feature file, unless it is meant to outlast us. The Node keeps its labels. */
void kube_labeller_free(struct kube_labeller *labeller);

/* Fails if the file cannot be written. Updating the Node is retried until it succeeds. */
MUST_USE int kube_labeller_update(struct kube_labeller *labeller, const struct node *node,
                                  struct error *err);

/* Fails if the first scan, `node`, shows no driver and --fail-on-init-error is on. */
MUST_USE int kube_check_driver(const struct kube_options *options, const struct node *node,
                               struct error *err);

/* The `labels` command. */
MUST_USE int kube_labeller_run(struct kube_program *program, struct error *err);
