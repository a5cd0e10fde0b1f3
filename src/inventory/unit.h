/* unit.h - a card, or one MIG slice of a card. */
#pragma once
#include "base/text.h"
#include "inventory/node.h"

struct gpu_unit {
    const struct gpu *gpu;         /* NULL if the driver no longer lists it */
    const struct mig_slice *slice; /* or NULL */
};

/* `node` may be NULL. */
struct gpu_unit gpu_unit_find(const struct node *node, const char *uuid);
int64_t gpu_unit_size_mib(struct gpu_unit unit);

/* Adds "NVIDIA A100-SXM4-40GB", and for a slice " MIG 1g.5gb". */
void gpu_unit_add_model(struct gpu_unit unit, struct text *text);
