/* monitor.h - follows each job from its launch until its end has been reported. */
#pragma once
#include "node/node_job.h"

/* Has every status file read in the next step. */
void monitor_poll_all(struct local_node *n);

/* The same, in a few milliseconds. */
void monitor_poll_soon(const struct local_node *n);

/* Continues background jobs' supervisors that someone has suspended. Call at each tick. */
void monitor_wake_supervisors(struct local_node *n);

/* Moves a job on as far as it can go. Returns false if it has ended, and so been freed. */
bool monitor_follow(struct node_job *job);
void monitor_follow_all(struct local_node *n);

/* Signals the job's processes. False if it has none. */
bool monitor_signal(struct node_job *job, struct job_signal signal);

/* Has its supervisor tell its owner that it will be ended for idleness in `left_s`. */
void monitor_warn_of_idleness(const struct node_job *job, int64_t left_s);
