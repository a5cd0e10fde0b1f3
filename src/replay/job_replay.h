/* job_replay.h - runs a trace of jobs through the real queue and placement, in simulated time. */
#pragma once
#include "replay/job_trace.h"

/* The last two are baselines, which are told every job's duration. */
enum replay_order {
    REPLAY_FAIR,
    REPLAY_QUICK,
    REPLAY_EASY, /* first come, first served, with backfill behind the top job */
    REPLAY_SJF,  /* least GPU time first, with nothing kept back */
    REPLAY_ORDER_COUNT,
};

extern const char *const replay_order_names[REPLAY_ORDER_COUNT];

/* A job of more cards than a host has takes whole hosts, and any other lies on one. */
struct replay_hosts {
    int64_t count, gpus_each;
};

struct job_run {
    enum replay_order order; /* the caller sets it */
    struct replayed_job {
        int64_t started_ms;
        char *hosts; /* their numbers, split by | */
    } * jobs;        /* as the trace has them */
    size_t count;
    double idle_percent; /* of the cards, over the time that any job waited */
    double cpu_s;
};

void job_run_perform(struct job_run *run, const struct job_trace *trace, struct replay_hosts hosts);
void job_run_clear(struct job_run *run);
