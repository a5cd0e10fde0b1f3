/* rocm_mask.h - the variables by which ROCm names AMD's cards, read and written.
 *
 * They come in two layers. ROCR_VISIBLE_DEVICES chooses among the host's cards; then HIP's own, or
 * else CUDA_VISIBLE_DEVICES, chooses among those. `reachable` is as in mask.h. */
#pragma once
#include "base/strings.h"
#include "request/grant.h"

/* Adds the UUIDs of the AMD cards that the two layers leave visible. An unset layer is NULL. */
void rocm_mask_read(const struct node *node, const struct grant *reachable, const char *rocr,
                    const char *hip, struct strings *uuids);

/* The ROCR_VISIBLE_DEVICES for a grant of AMD cards, which the caller frees. A card is named by
 * ordinal, or by UUID if ROCm has one and `by_uuid` is set or the numbering is uncertain. */
char *rocm_mask_write(const struct node *node, const struct grant *reachable,
                      const struct grant *grant, bool by_uuid);
