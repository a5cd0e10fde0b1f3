/* terms.h - the variables that give libgpulot-cap.so its limits. Each is a comma-separated list of
 * UUID:MIB:FILE. All processes that name the same FILE hold at most MIB of that card together. A
 * card with several entries is held to each. */
#pragma once

#define CAP_LIBRARY_NAME "libgpulot-cap.so"

/* Set for a container. Its files are open to all users, since a container may have several. */
#define CAP_VARIABLE "GPULOT_CAP"

/* Begins the names of more such variables. A container with several claims has one for each, since
 * it keeps only the last claim's CAP_VARIABLE. */
#define CAP_VARIABLE_PREFIX CAP_VARIABLE "_CLAIM_"

/* Set by a daemon for a job. Its files are the owner's alone. */
#define CAP_JOB_VARIABLE "GPULOT_JOB_CAP"

/* The prefix of account files, in the only folder that every container can write to. */
#define CAP_SHARED_PREFIX "/dev/shm/gpulot-cap-"
