/* mask.h - the variables by which CUDA and container runtimes name cards, read and written. */
#pragma once
#include "base/strings.h"
#include "request/grant.h"

/* Below, `reachable` is the grant to whose cards a cgroup confines the process, or NULL. CUDA
 * counts only the cards that it can open, and one with no device node of its own cannot be hidden.
 */

bool mask_reaches_nvidia(const struct node *node, const struct grant *reachable);

/* Adds the UUIDs of the card and its slices. */
void mask_add_card(const struct gpu *gpu, struct strings *uuids);

/* Each adds the UUIDs of the NVIDIA cards and slices that a caller's variable leaves visible. */
void mask_read_cuda(const struct node *node, const struct grant *reachable, const char *value,
                    struct strings *uuids);

/* Returns false if the value does not restrict the cards. */
bool mask_read_container(const struct node *node, const char *value, struct strings *uuids);

/* The CUDA_VISIBLE_DEVICES for `grant` under CUDA_DEVICE_ORDER=PCI_BUS_ID: ordinals, or UUIDs if
 * `by_uuid` is set or CUDA's numbering is uncertain. The caller frees it. */
char *mask_write_cuda(const struct node *node, const struct grant *reachable,
                      const struct grant *grant, bool by_uuid);

/* The grant's UUIDs, split by commas. The caller frees it. */
char *mask_write_uuids(const struct grant *grant);
