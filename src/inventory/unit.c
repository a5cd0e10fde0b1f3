#include "inventory/unit.h"

struct gpu_unit gpu_unit_find(const struct node *node, const char *uuid)
{
    struct gpu_unit unit = {0};
    unit.gpu = node ? node_find(node, uuid, &unit.slice) : NULL;
    return unit;
}

int64_t gpu_unit_size_mib(struct gpu_unit unit)
{
    return !unit.gpu ? UNKNOWN : unit.slice ? unit.slice->memory_mib : unit.gpu->memory_mib;
}

void gpu_unit_add_model(struct gpu_unit unit, struct text *text)
{
    if (unit.gpu)
        text_add(text, unit.gpu->name);
    if (unit.slice)
        text_addf(text, " MIG %s", unit.slice->profile);
}
