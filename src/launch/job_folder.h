/* job_folder.h - a batch job's private folder, which lasts as long as one attempt.
 *
 * It has the same path on all of the job's hosts. The job's processes hold a shared lock in it, so
 * hosts that see the same files can share it, and one that a crash left behind can be told. */
#pragma once
#include "base/error.h"

/* Holds the folder's path. */
#define JOB_FOLDER_VARIABLE "GPULOT_JOB_FOLDER"

/* The folder of the attempt with this token, which the caller frees. `root` is the setting
 * scratch_folder, or NULL. The name is short, since programs put sockets under TMPDIR. */
char *job_folder_path(const char *root, const char *token);

/* Makes the folder, as the job's owner. Returns the lock, which is inherited across exec. */
MUST_USE int job_folder_make(const char *path, struct error *err);

/* Removes the folder unless it is in use, and likewise any that this user's earlier jobs left
 * beside it. It follows no link, and enters no mount point. */
MUST_USE int job_folder_remove(const char *path, struct error *err);
