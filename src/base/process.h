/* process.h - processes, identified by pid and start time, so that a reused pid does not match. */
#pragma once
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/text.h"

/* Unique within one boot. A zero pid means no process. */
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

/* Does nothing if the pid now belongs to another process. */
void process_signal(struct process process, int signal);
/* The same, with a value that the process finds in si_int. Returns whether it was sent. */
bool process_queue_signal(struct process process, int signal, int value);
/* Whether the process has a handler for the signal. */
bool process_catches(pid_t pid, int signal);

/* The process's real uid, or -1. */
int64_t process_owner(pid_t pid);

/* The start time that a process started now would have, and the seconds since such a time. */
int64_t ticks_now(void);
int64_t ticks_age_s(int64_t start_ticks);

/* Adds the process's initial environment, if we may read it. Returns false if an exec may have
 * hidden some of it. */
bool process_environment(pid_t pid, struct text *block);

/* The path that a link in /proc/PID/fd names, whether or not the file has been removed since; or
 * NULL. The caller frees it. */
char *process_file_path(const char *link);

/* Every process on the host. The caller frees the array. */
struct process_status *process_list(size_t *count);

/* Requests short time slices, or the default ones again, for this process and later children. On
 * Linux 6.12 and later it then runs as soon as it wakes, even among busy jobs, with the same share
 * of the CPU. */
void process_set_prompt(bool prompt);

/* Closes all of this process's descriptors but the three standard streams. */
void process_close_others(void);

/* As process_close_others, but also keeps `fds`. */
void process_keep_only(const int *fds, size_t count);
