/* exit_status.h - what became of a job on one host, judged from its status file. Pure. */
#pragma once
#include "job/status.h"
#include "launch/cgroup.h"
#include "launch/status_file.h"

struct end_facts {
    struct status_file file;
    struct stop stop;
    const char *obstacle; /* why it was never launched, or NULL */
    bool requeue, earlier_boot;
    int64_t time_limit_s;
    enum oom_kill oom_kill;
    int64_t ram_mib; /* its limit */
};

/* An end, or JOB_QUEUED. The end time is UNKNOWN unless the status file has it. */
struct job_outcome exit_status_judge(const struct end_facts *facts);
