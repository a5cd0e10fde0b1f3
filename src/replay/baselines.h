/* baselines.h - the policies that gpulot's own are compared with, as defined in Weng and others,
 * "Beware of Fragmentation", USENIX ATC 2023. Like the paper, they measure a card by `gpu_milli`.
 */
#pragma once
#include "place/scorer.h"
#include "replay/rng.h"
#include "replay/trace.h"

/* Any node that fits, and any card of that node. The scorer borrows `rng`. */
struct scorer scorer_random(struct rng *rng);

/* The node with the least CPU and GPU left, then its fullest card. */
struct scorer scorer_bestfit(void);

/* Fragmentation gradient descent, which is told the trace's commonest shapes in advance. It borrows
 * the trace and the pool. */
struct fgd *fgd_new(const struct trace *trace, const struct pool *pool);
void fgd_free(struct fgd *fgd);
struct scorer scorer_fgd(struct fgd *fgd);
