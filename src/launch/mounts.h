/* mounts.h - whether the file system that a job needs is mounted. No call touches it. */
#pragma once
#include <stdbool.h>

/* The mount point that holds `path`, or NULL if that is the root. The caller frees it. */
char *mount_holding(const char *path);

bool mount_is_present(const char *mount_point);

/* A mount point above `path` that /etc/fstab mounts at boot, and that is not mounted; or NULL. The
 * caller frees it. */
char *mount_missing_above(const char *path);
