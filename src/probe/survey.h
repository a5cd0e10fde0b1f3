/* survey.h - the child's work: the driver and all its cards, read through NVML. Any call may hang,
 * so each step is first marked in the progress that the parent watches. */
#pragma once
#include "probe/card.h"
#include "probe/sentry.h"
#include "probe/wire.h"

/* Start with `simulated` and `progress` set, and the rest zero. */
struct survey {
    bool simulated;
    struct progress *progress;
    bool metered; /* may change between readings */

    struct library library;
    bool started; /* NVML has been initialised */
    bool spent;   /* see struct answer */
    uint64_t edition;
    struct card *cards;
    size_t card_count;
    struct link *links; /* row N holds card N's links to the cards before it */
    struct sentry sentry;
};

/* Always gives a node. Its name is empty, and on a real host so is all that sysfs_read_host knows.
 * A skipped card is as gpu_init makes it. */
struct node *survey_read(struct survey *survey, uint64_t skipped);

/* `node` is the reading that was just taken. */
MUST_USE int survey_set_mode(struct survey *survey, const struct node *node, const char *uuid,
                             enum compute_mode mode, struct error *err);

void survey_clear(struct survey *survey);
