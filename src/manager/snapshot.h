/* snapshot.h - the hosts and one queue, as the placement engine must see them now. */
#pragma once
#include "manager/manager.h"
#include "queue/sched_pass.h"
#include "queue/starts.h"

/* Zero is an empty one. It is good until the jobs or the hosts change. */
struct snapshot {
    struct job_id parent;
    struct filled_pool hosts;
    struct queue *empty_queue; /* for a parent that has no job inside it yet, or NULL */
    struct sched_pass pass;
    bool has_dry_run;
    struct starts expected_starts;

    /* The jobs of a class that come after its first mostly wait for the same thing. */
    const struct job_class *explained_class;
    bool explained_behind; /* the top job */
    struct text explanation;
};

/* Of the manager's queue, or unless `parent` is NO_JOB, of the jobs inside that one. */
void snapshot_take(struct snapshot *snapshot, struct manager *m, struct job_id parent,
                   enum pool_detail detail);
void snapshot_clear(struct snapshot *snapshot);
#define AUTO_SNAPSHOT AUTO(snapshot_clear)

/* The pass that queue/outlook.h takes. */
const struct sched_pass *snapshot_dry_run(struct snapshot *snapshot);

/* Adds one line on what a waiting job is waiting for. `snapshot` is empty, or is left from an
 * earlier call. */
void snapshot_explain(struct snapshot *snapshot, struct manager *m, const struct job *job,
                      struct text *reason);

/* Of a waiting job, by the estimates; or NEVER_MS. `snapshot` is as for snapshot_explain. */
int64_t snapshot_expected_start_ms(struct snapshot *snapshot, struct manager *m,
                                   const struct job *job);

/* A list of {"host", "uuid", "index", "label", "fits", "reason"}, one for each card. */
json_t *snapshot_verdicts(struct snapshot *snapshot, const struct queue_entry *entry);
