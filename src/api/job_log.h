/* job_log.h - opening a background job's output. */
#pragma once
#include "api/session.h"

struct job_log {
    int fd; /* the caller's to close; -1 until the job has made it */
    bool ended, waiting;
};

/* `log->fd` must be -1. */
MUST_USE int job_log_open(struct session *session, const char *id, struct job_log *log,
                          struct error *err);
