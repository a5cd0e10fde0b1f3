/* inference.h - infers facts that NVML reports but nvidia-smi's XML leaves out. */
#pragma once
#include "sim/machine.h"

/* A compute capability in sim_card's form, or UNKNOWN if these two do not determine it. */
int64_t capability_infer(const char *architecture, const char *name);

/* Gives each MIG slice its counts of GPU and compute slices, and its profile's name. */
void profiles_infer(struct sim_card *card);
