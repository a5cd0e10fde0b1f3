/* terms.h - how libgpulot-cap.so is told its limits. Its callers need no other header of it.
 *
 * Each variable is a list, split by commas, of UUID:MIB:FILE. All processes that name the same FILE
 * hold at most MIB of that card together. A card with several entries is held to each of them. */
#pragma once

#define CAP_LIBRARY_NAME "libgpulot-cap.so"

/* Set for a container. Its files are open to all users, since a container may have several. */
#define CAP_VARIABLE "GPULOT_CAP"

/* Set by a daemon for a job. Its files are the owner's alone. */
#define CAP_JOB_VARIABLE "GPULOT_JOB_CAP"

/* The one folder that every container can write to, with the start of a file's name. */
#define CAP_SHARED_PREFIX "/dev/shm/gpulot-cap-"
