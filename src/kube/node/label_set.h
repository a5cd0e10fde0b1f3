/* label_set.h - a Node's labels as a JSON object, a feature file or a patch. Pure. */
#pragma once
#include "kube/device/device_list.h"

#define KUBE_OWNED_LABELS_KEY "gpulot/labels"

/* The labels of labels_make, plus those for time-slicing. `list` was made from `node`. */
json_t *kube_labels_make(const struct node *node, enum mig_strategy strategy,
                         const struct kube_device_list *list);

/* As Node Feature Discovery reads them. The caller frees it. */
char *kube_labels_text(json_t *labels);

/* The merge patch that sets these labels on the Node `object` and removes our others, or NULL if
 * nothing would change. An annotation records which are ours: {"version": 1, "keys": [...]}. */
json_t *kube_labels_patch(json_t *labels, const json_t *object);

/* The merge patch that removes our labels from the Node, and the record of them. */
json_t *kube_labels_removal(const json_t *object);
