/* signals.h - signals among a batch job's own processes. */
#pragma once
#include "base/process.h"
#include "batch/dialect.h"
#include "job/signal.h"

/* From TERM to KILL, for tasks that their launcher ends. */
#define BATCH_GRACE_MS 30000

/* The targets of a job_signal. Step N is BATCH_FIRST_STEP + N. */
enum { BATCH_TO_SCRIPT = 1, BATCH_TO_STEPS, BATCH_FIRST_STEP };

/* Records this process as the script, or as a task of a step, and sets the dialect's
 * `pid_variable`. */
void batch_target_register(const struct batch_dialect *dialect, int target);

/* Signals the recorded processes on this host. Only KILL also goes to their descendants. */
void batch_target_signal(struct job_signal signal);

/* Signals the process and its descendants. */
void batch_signal_tree(struct process process, int signal);

/* Sends `signal`, unless it is 0, to our descendants, and returns how many there are. A daemon that
 * one of them started is left out. */
size_t batch_signal_descendants(int signal);

/* Whether the signal is one that asks a process to end. */
bool batch_signal_ends(int signal);

/* Whether the job's supervisor sent it, and so has sent it to every process of the job. */
bool batch_signal_is_supervisors(const siginfo_t *info);

void batch_signals_block_all(void);
void batch_signals_unblock_all(void);

/* Exits, or dies of a signal, as the process with this status of waitpid did. */
_Noreturn void batch_end_like(int wait_status);
