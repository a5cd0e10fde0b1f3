/* inference.h - what NVML reports but nvidia-smi's XML leaves out, as far as it follows from the
 * rest. */
#pragma once
#include "sim/machine.h"

/* A compute capability, as sim_card has it, or UNKNOWN where the architecture spans several that
 * the name does not tell apart. */
int64_t capability_infer(const char *architecture, const char *name);

/* Gives each MIG slice its counts of GPU and compute slices, and its profile's name. */
void profiles_infer(struct sim_card *card);
