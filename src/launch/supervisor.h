/* supervisor.h - the process that runs one job to its end, with or without a daemon.
 *
 * It is a subreaper, so the job's orphans become its children. It keeps the time limit, ends the
 * whole tree, writes the status file, and only then tells the daemon. */
#pragma once
#include <signal.h>

#include "launch/command.h"
#include "launch/status_file.h"
#include "launch/tree.h"

/* From the daemon: end the job. A number that every release must agree on. */
#define SIGNAL_STOP_JOB (SIGRTMIN + 1)
/* From `gpulot run`: it got the signal in si_int. */
#define SIGNAL_FORWARD (SIGRTMIN + 2)

/* From the daemon, to a supervisor that is steerable. The first has the whole time limit in si_int,
 * as unsigned seconds. The second ends the job with its warning, if it has one, in place of TERM.
 */
#define SIGNAL_SET_LIMIT (SIGRTMIN + 4)
#define SIGNAL_PREEMPT_JOB (SIGRTMIN + 5)
/* The same: tell the owner that the job will be ended for idleness in si_int seconds. */
#define SIGNAL_WARN_OF_IDLENESS (SIGRTMIN + 6)

/* From the daemon to the supervisor, and from there to a front door's command: si_int is a packed
 * job_signal that has a target. */
#define SIGNAL_TARGETED (SIGRTMIN + 7)
/* How long what a command leaves behind has between TERM and KILL, at most. */
#define LEFTOVER_GRACE_MS 2000

/* Call in a fresh child, with every signal blocked. `foreground` is NULL for a background job. */
_Noreturn void supervise(const struct instance *instance, struct launch_request *launch,
                         const struct foreground *foreground);

/* Ends every process of a tree whose reaper is the caller: TERM, and KILL after `grace_ms`. */
void supervisor_clear_tree(struct tree *tree, int64_t grace_ms);

/* Tells the daemon to read the status file, and waits until it has freed the cards. A private
 * daemon that died is started again, so that its queue goes on. */
void supervisor_report(const struct instance *instance, const struct launch_request *launch);

/* Lets go of standard input and output, so that their other ends see only the command's use. */
void supervisor_leave_streams(void);
