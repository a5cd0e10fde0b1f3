/* preempt.h - which preemptible jobs to stop, so that a job that is not preemptible can start. */
#pragma once

#include "place/place.h"
#include "queue/queue.h"

/* A pool as it will be, or could be, once preemptible jobs have gone. Zero is one that has yet to
 * be needed. It serves one pass, and must hear of each grant that the pool is charged meanwhile. */
struct vacancy {
    struct pool *soon;   /* without the jobs that are stopping, or have been chosen to */
    struct pool *utmost; /* without any preemptible job */
    struct queue_entry **candidates; /* the preemptible jobs that `soon` still has */
    size_t candidate_count;
};

void vacancy_clear(struct vacancy *vacancy);
/* Does nothing to one that is open already. The queue's running entries are charged to `pool`. */
void vacancy_open(struct vacancy *vacancy, const struct queue *queue, const struct pool *pool);
/* These two do nothing to one that is not open. */
void vacancy_charge(struct vacancy *vacancy, const struct queue_entry *entry);
void vacancy_note_stop(struct vacancy *vacancy, const struct queue_entry *victim);

/* Zero is an empty one. */
struct preemption {
    struct queue_entry **victims; /* none, if those that are stopping already will do */
    size_t victim_count;
    struct grant grant; /* that the job can have once they have gone */
};

void preemption_clear(struct preemption *preemption);
#define AUTO_PREEMPTION AUTO(preemption_clear)
/* Chooses the victims that lose least work, in GPU time since they started, and no more of them
 * than are needed. Returns false if even stopping them all would not do. It changes nothing. */
bool preemption_choose(struct preemption *preemption, struct vacancy *vacancy,
                       const struct workload *workload, const struct request *request,
                       int64_t now_ms);
