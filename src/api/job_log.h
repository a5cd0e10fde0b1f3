/* job_log.h - reading a background job's output, on this host or on another of its cluster. */
#pragma once
#include "api/session.h"
#include "base/strings.h"
#include "inventory/node.h"

/* The most that crosses a cluster's database at once. */
#define JOB_LOG_CHUNK_BYTES (256 << 10)

struct job_log {
    bool found;          /* the job has made it */
    bool ended, waiting; /* as of the opening, so an ended log is whole by the time it is read */
    char host[HOST_NAME_SIZE]; /* or "" if the job has never started */
    char *path; /* of the file that the job was told to write in its place, or NULL */
    struct strings earlier_hosts; /* that have the logs of its other attempts */
    int fd;                       /* -1 unless it is on this host */
    json_t *request;              /* NULL unless it is on another */
    struct session *session;
};

#define NO_JOB_LOG \
    {              \
        .fd = -1   \
    }

/* `host`, unless NULL, chooses among the hosts of a job that has several. `log` must be closed. */
MUST_USE int job_log_open(struct session *session, const char *id, const char *host,
                          struct job_log *log, struct error *err);
void job_log_close(struct job_log *log);
#define AUTO_JOB_LOG AUTO(job_log_close)

/* These are for one that was found. The first gives its size in bytes, or -1. The second adds up to
 * `most` bytes, and none at the end. */
MUST_USE int64_t job_log_size(struct job_log *log, struct error *err);
MUST_USE int job_log_read(struct job_log *log, int64_t offset, size_t most, struct text *bytes,
                          struct error *err);
