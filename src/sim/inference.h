/* inference.h - infers facts that NVML reports but nvidia-smi's XML leaves out. */
#pragma once
#include "sim/machine.h"

/* A compute capability in sim_card's form, or UNKNOWN if these two do not determine it. */
int64_t capability_infer(const char *architecture, const char *name);

/* Whether the kernel manages the memory of a card of this name, as it does beside a Grace CPU. */
bool memory_is_numa_node_infer(const char *name);

/* Gives each MIG slice its counts of GPU and compute slices, and its profile's name. */
void profiles_infer(struct sim_card *card);
