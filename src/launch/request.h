/* request.h - what the daemon tells a supervisor to run.
 *
 * It travels as a message. The descriptors are the job's status file and then its claims, the
 * attachment is the environment, and the body has the rest. The `gpulot run` that reads it may be
 * of an older release, so keys may be added and never changed. */
#pragma once
#include "api/message.h"
#include "base/units.h"
#include "job/credential.h"
#include "job/process_attrs.h"
#include "job/spec.h"

/* Zero is an empty one. It owns its descriptors. */
struct launch_request {
    struct label id;
    struct strings variables; /* changes to the environment */
    int64_t time_limit_s, grace_s;
    struct time_warning warning;
    bool report_always; /* the daemon must hear of the end, even if it has to be started for that */
    json_t *manifest;   /* or NULL; a background command reads it on standard input */
    char *folder;       /* as in job_folder.h, or NULL */
    struct text environment;
    int fds[MESSAGE_MAX_FDS];
    size_t fd_count;

    /* For a foreground job. */
    bool joins_cgroup; /* the command must ask the daemon to put it in the job's cgroup */
    bool multi_node;

    /* For a background job. */
    struct strings argv;
    struct process_attrs attrs;
    struct credential credential;
    struct strings cgroup_files;
    char *log, *output, *error;
    int64_t max_log_mib;
    int attempt;
    bool makes_folders; /* those of `output` and `error` */
    bool is_line;       /* `argv` has the shell run a line */
    bool is_notice;     /* it is a --notify command, and the daemon does not follow it */
    int copier;         /* the supervisor's socket to launch/output.h; it is not sent */
};

void launch_request_clear(struct launch_request *request);
#define AUTO_LAUNCH_REQUEST AUTO(launch_request_clear)

static inline int launch_status_fd(const struct launch_request *request)
{
    return request->fds[0];
}

/* Each fills the empty second argument, and moves the descriptors and the environment into it. */
void launch_request_encode(struct launch_request *request, struct message *message);
void launch_request_decode(struct message *message, struct launch_request *request);
