/* process.h - processes, named so that a reused pid is never taken for the old one. */
#pragma once
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/text.h"

/* Within one boot this names one process. A zero pid is none. */
struct process {
    pid_t pid;
    int64_t start_ticks;
};

struct process_status {
    struct process process;
    pid_t parent;
    bool stopped;
    bool dead; /* a zombie, with no thread left that could hold a card */
};

/* False if there is no such process. */
bool process_read(pid_t pid, struct process_status *status);

/* The process that has `pid` now, or none. */
struct process process_identify(pid_t pid);

static inline bool process_equal(struct process a, struct process b)
{
    return a.pid == b.pid && a.start_ticks == b.start_ticks;
}

bool process_alive(struct process process);
bool process_stopped(struct process process);

/* Signals nothing unless the pid is still that process's. */
void process_signal(struct process process, int signal);

/* Its real user, or -1. */
int64_t process_owner(pid_t pid);

/* The start time that a process started now would have, and the seconds since such a time. */
int64_t ticks_now(void);
int64_t ticks_age_s(int64_t start_ticks);

/* The environment that it was started with, if we may read it. */
void process_environment(pid_t pid, struct text *block);

/* Every process on the host. The caller frees the array. */
struct process_status *process_list(size_t *count);

/* Asks that this process and its later children run in short turns, or again in usual ones.
 * Linux 6.12 and later then let it run as soon as it wakes, even among busy jobs; its share of the
 * CPU is the same. */
void process_set_prompt(bool prompt);

/* Closes all of this process's descriptors but the three standard streams. */
void process_close_others(void);
