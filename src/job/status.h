/* status.h - what a node says about its part of an attempt. A node on the manager's own host and
 * one across a cluster say the same. */
#pragma once
#include "job/id.h"
#include "job/record.h"

/* Where the first host of a job listens for the others. Zero is none. */
struct rendezvous {
    char address[256];
    int port;
};

/* A state, and how it came about. Numbers that do not apply are UNKNOWN. */
struct job_outcome {
    enum job_state state;
    char *reason; /* or NULL */
    int exit_code, signal;
    int64_t ended_ms;
};

/* Why a command that was handed to a supervisor was never executed. */
enum start_obstacle {
    OBSTACLE_NONE,
    OBSTACLE_LASTING, /* its directory, output file or program is missing or closed to it */
    OBSTACLE_PASSING, /* a file system is absent or does not answer, or the host is overloaded */
};

/* NULL for none, and back. */
const char *start_obstacle_name(enum start_obstacle obstacle);
enum start_obstacle start_obstacle_from_name(const char *name);

struct node_status {
    /* Running or clearing while the attempt goes on there, and then an end. JOB_QUEUED gives the
     * job back. */
    struct job_outcome outcome;
    int64_t started_ms;
    bool began;                   /* its command may have been executed */
    bool ready;                   /* it waits only for the job's other hosts */
    bool refused;                 /* it can never run on that node */
    enum start_obstacle obstacle; /* with an end of JOB_FAILED, or with `refused` */
    struct rendezvous rendezvous;
    struct attempt_record record; /* only the token, if nothing ran */

    /* A cluster's node adds this, for a controller whose database has lost the attempt. Zero is
     * none. */
    struct launch_receipt {
        int64_t stamp_ms; /* of the launch */
        struct job_id id;
        uid_t owner;
        bool multi_node;
    } receipt;
};

/* With this state and a copy of `reason`, and nothing else known. */
struct job_outcome job_outcome_of(enum job_state state, const char *reason);
void job_outcome_clear(struct job_outcome *outcome);
#define AUTO_OUTCOME AUTO(job_outcome_clear)

/* A state that this release does not know reads as lost. */
json_t *job_outcome_to_json(const struct job_outcome *outcome);
struct job_outcome job_outcome_from_json(const json_t *json);

/* NULL for none. */
json_t *rendezvous_to_json(const struct rendezvous *rendezvous);
struct rendezvous rendezvous_from_json(const json_t *json);

void node_status_clear(struct node_status *status);
#define AUTO_STATUS AUTO(node_status_clear)

json_t *node_status_to_json(const struct node_status *status);
void node_status_from_json(struct node_status *status, const json_t *json);
