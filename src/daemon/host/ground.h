/* ground.h - this host, as the ground of its own queue. */
#pragma once
#include "daemon/ground.h"

extern const struct ground host_ground;

/* The ground's `log_path`. */
char *host_log_path(const struct daemon *d, struct job_id id, const char *host);
