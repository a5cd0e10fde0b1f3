/* label_set.h - a Node's labels as an object of strings, and how to get them there. Pure. */
#pragma once
#include "kube/node/device_list.h"

#define KUBE_OWNED_LABELS_KEY "gpulot/labels"

/* labels_make's, with what `list`, which was made from `node`, says of time-slicing. */
json_t *kube_labels_make(const struct node *node, enum mig_strategy strategy,
                         const struct kube_device_list *list);

/* As Node Feature Discovery reads them. The caller frees it. */
char *kube_labels_text(json_t *labels);

/* The merge patch that gives the Node `object` these labels and takes away our others, or NULL if
 * it needs none. An annotation records which are ours: {"version": 1, "keys": [...]}. */
json_t *kube_labels_patch(json_t *labels, const json_t *object);
