/* lab.h - a queue and two hosts on a simulated clock, a minute at a time. Every minute it checks,
 * by records of its own, that no card is granted twice, no limit is passed, and no job is in the
 * way of a reservation that was accepted without a warning of it. */
#pragma once
#include "queue/booking.h"

#define LAB_HOSTS 2
#define HOST_CARDS 4
#define LAB_CARDS (LAB_HOSTS * HOST_CARDS)
#define MINUTE_MS INT64_C(60000)
#define LAB_JOBS_MOST 20000
#define LAB_RESERVATIONS_MOST 200

struct lab_job {
    struct queue_entry entry;
    struct request *request;
    struct job_traits traits;
    int64_t lasts_ms, first_started_ms;
    int64_t reservation; /* that it was submitted to, or 0 */
    bool waits, ended;
};

struct job_wish {
    unsigned owner;
    const char *project, *name;
    int gpus;
    int64_t minutes, limit_minutes;
    bool preemptible;
    int64_t reservation;
};

struct lab {
    struct node *nodes[LAB_HOSTS];
    struct queue *queue;
    int64_t now_ms;
    struct lab_job jobs[LAB_JOBS_MOST];
    size_t job_count, first_live, live_count;
    struct lab_reservation {
        struct reservation reservation;
        struct strings warned_of; /* ids of jobs */
    } reservations[LAB_RESERVATIONS_MOST];
    size_t reservation_count;
};

struct lab *lab_new(enum queue_order order);
void lab_free(struct lab *lab);

struct lab_job *lab_submit(struct lab *lab, struct job_wish wish);

/* With no cards, it books the first host for maintenance. NULL if it is refused. */
struct lab_reservation *lab_reserve(struct lab *lab, int gpus, int64_t in_minutes, int64_t minutes);

/* Ends the jobs whose time has come, makes a pass, checks the rules, and moves the clock on. */
void lab_pass_a_minute(struct lab *lab);
void lab_run(struct lab *lab, int64_t minutes);

static inline bool lab_job_runs(const struct lab_job *job)
{
    return job->entry.grant.task_count > 0;
}

unsigned draw_below(unsigned *seed, unsigned below);
