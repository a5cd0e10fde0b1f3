/* rocm_mask.h - the variables by which ROCm names AMD's cards, read and written.
 *
 * They come in two layers. ROCR_VISIBLE_DEVICES chooses among the host's cards; then HIP's own, or
 * else CUDA_VISIBLE_DEVICES, chooses among those. `reachable` is as in mask.h. */
#pragma once
#include "base/strings.h"
#include "request/grant.h"

/* Adds the UUIDs of the AMD cards that the two layers leave visible. NULL is a layer that is unset.
 */
void rocm_mask_read(const struct node *node, const struct grant *reachable, const char *rocr,
                    const char *hip, struct strings *uuids);

/* The ROCR_VISIBLE_DEVICES for a grant of AMD cards: numbers, unless `by_uuid` or the count is
 * uncertain, and ROCm has a UUID for the card. The caller frees it. */
char *rocm_mask_write(const struct node *node, const struct grant *reachable,
                      const struct grant *grant, bool by_uuid);
