/* scripts.h - the prolog and the epilog, which run as the daemon's user around each job.
 *
 * The job holds its cards meanwhile. If either fails, the host is drained with its output as the
 * reason. If the daemon stops meanwhile, the next one runs the script again. */
#pragma once
#include "base/site_command.h"

struct node_job;

enum script_stage { BEFORE_PROLOG, IN_PROLOG, AFTER_PROLOG, IN_EPILOG, AFTER_EPILOG };

/* Zero is that of a new job. */
struct job_scripts {
    enum script_stage stage;
    struct site_command command;
    int output; /* while the command runs */
    struct event *exited;
};

/* Kills a script that still runs. */
void job_scripts_clear(struct job_scripts *scripts);

/* Each starts or follows its script, and returns whether that is over. A job whose prolog fails is
 * given back. The epilog follows any prolog, and any command that began. */
bool scripts_run_prolog(struct node_job *job);
bool scripts_run_epilog(struct node_job *job);
