/* tree.h - finding all of a job's processes, and ending them. */
#pragma once
#include "base/process.h"
#include "base/units.h"

/* Holds the tokens of a job and of the jobs that it runs inside, split by commas. */
#define TOKEN_VARIABLE "GPULOT_JOB_TOKEN"

/* The value of a queued signal, by which a launcher knows that its tasks have had the signal too.
 */
#define TREE_SIGNAL_MARK 0x67706c74

/* A job's processes are those that any of these lead to, with their descendants; but never one that
 * is older than the job, nor the daemon or its helpers. Zero or NULL leaves a way unused. */
struct tree {
    pid_t reaper;           /* whose children they are */
    struct process command; /* the first of them */
    const char *token;      /* in their environment */
    int64_t owner;          /* `command` and `token` count only for this user, unless UNKNOWN */
    int64_t since_ticks;
    const char *manager; /* the key of the daemon's instance */
    bool marks_signals;  /* with TREE_SIGNAL_MARK */

    /* Those found so far, which stay the job's if their parents die. */
    struct process *members;
    size_t member_count;
    bool unsure; /* a process was in exec at the last look, so its token could not be read */
};

void tree_clear(struct tree *tree);
#define AUTO_TREE AUTO(tree_clear)

/* Looks again, and sends `signal`, unless it is 0, to each that lives. Returns how many do. */
size_t tree_signal(struct tree *tree, int signal);
