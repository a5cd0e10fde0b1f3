/* mps.h - NVIDIA's Multi-Process Service, under which many processes share one context. */
#pragma once
#include <stdbool.h>

/* Whether its control daemon is up, in CUDA_MPS_PIPE_DIRECTORY or the usual folder. That daemon
 * starts a server only when a first client comes. One that another user runs, but for root, may
 * serve only that user's job, so it does not count. A simulated machine has no usual folder. */
bool mps_control_is_running(bool simulated);
