/* preload.h - the variables that gpulot shares with a job's owner, who may have set them too. */
#pragma once
#include "base/strings.h"
#include "base/text.h"

/* The library that gpulot added to LD_PRELOAD. */
#define OWN_PRELOAD_VARIABLE "GPULOT_JOB_PRELOAD"

/* The CUDA_MPS_ACTIVE_THREAD_PERCENTAGE that gpulot set. */
#define OWN_MPS_VARIABLE "GPULOT_JOB_MPS_PERCENT"

/* The OMP_NUM_THREADS that gpulot set. */
#define OWN_THREADS_VARIABLE "GPULOT_JOB_THREADS"

/* From the variables above, as they are in an inherited `environment` and in `changes`, adds to
 * `merged` the changes that take out what an outer job was given, put in what this one is, and keep
 * what is the owner's. */
void preload_merge(const struct text *environment, const struct strings *changes,
                   struct strings *merged);
