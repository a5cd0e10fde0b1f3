/* variables.h - what a job is told through its environment. */
#pragma once
#include "base/strings.h"
#include "base/text.h"
#include "job/launch.h"
#include "request/grant.h"

/* The CUDA_VISIBLE_DEVICES that gpulot set, by which a client inside the job knows it for ours. */
#define OWN_MASK_VARIABLE "GPULOT_JOB_MASK"

/* The same for ROCR_VISIBLE_DEVICES and HIP_VISIBLE_DEVICES. */
#define OWN_ROCR_MASK_VARIABLE "GPULOT_JOB_ROCR_MASK"
#define OWN_HIP_MASK_VARIABLE "GPULOT_JOB_HIP_MASK"

struct job_facts {
    struct job_id id;
    const char *tokens; /* its own, after those of the jobs that it runs inside */
    const struct node *node;
    const struct grant *grant;
    const struct grant *reachable; /* as in mask.h */
    bool mask_by_uuid;
    int attempt;
    int64_t deadline_s; /* since 1970, or 0 */
    int64_t threads;    /* or 0 */
};

/* Adds changes for environment_change. They replace or remove all that an outer job was told. */
void variables_for_job(const struct job_facts *facts, struct strings *changes);

/* Adds the changes that tell a job of its hosts, or that remove what an outer job was told. */
void variables_for_hosts(const struct job_launch *launch, size_t gpus_here,
                         struct strings *changes);

/* Applies `changes` to an inherited environment, with what follows from them by preload.h, and
 * empties any other vendor's mask in it. */
void variables_apply(struct text *environment, const struct strings *changes);

/* For a process inside a job: adds the masks that show only some of the job's cards on this host.
 * `places` has a bit for each, by its place in GPULOT_GPUS. */
void variables_for_cards(uint64_t places, struct strings *changes);
