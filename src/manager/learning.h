/* learning.h - teaches the queue how long jobs run. */
#pragma once
#include "job/spec.h"
#include "manager/manager.h"

struct job_traits learning_traits(const struct job_spec *spec, const struct request *request,
                                  int64_t submitted_ms);

/* Only a job that ran to its end or to its time limit tells how long such work takes. */
void learning_note_end(struct manager *m, const struct job_traits *traits, enum job_state state,
                       int64_t ran_ms);

/* Learns from the latest of the stored history. */
MUST_USE int learning_recover(struct manager *m, struct error *err);
