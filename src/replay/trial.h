/* trial.h - the replay of a scenario under one policy. */
#pragma once
#include "replay/scenario.h"

#define TRIAL_MAX_CURVE_PERCENT 20000

/* The first three are the policies that a job can name. */
enum contender {
    CONTENDER_AUTO = POLICY_AUTO,
    CONTENDER_BINPACK = POLICY_BINPACK,
    CONTENDER_SPREAD = POLICY_SPREAD,
    CONTENDER_RANDOM,
    CONTENDER_BESTFIT,
    CONTENDER_FGD,
    CONTENDER_COUNT,
};

extern const char *const contender_names[CONTENDER_COUNT];

struct placement {
    const struct scenario_node *node; /* NULL if the pod fitted nowhere */
    uint64_t cards;                   /* a bit for each index */
};

/* Percentages are of the cluster's GPUs unless they say otherwise. */
struct trial {
    enum contender contender;
    bool indexed;
    struct placement *placements; /* by arrival */
    size_t placed;
    double allocated_percent;     /* at the end, or with departures the mean after the warm-up */
    double refused_percent;       /* of the demand; with departures, after the warm-up */
    double first_refusal_percent; /* the load that had arrived by then, or NAN */
    double *curve;                /* [N]: the mean allocation at N% arrived load, or NAN */
    size_t curve_count;
    double cpu_s; /* spent observing, placing and charging */
};

/* Called now and then, with the number of pods offered so far. */
typedef void trial_progress(void *context, const struct trial *trial, size_t offered);

/* Fills in the rest of a trial whose contender and `indexed` are set. */
void trial_perform(struct trial *trial, const struct scenario *scenario, trial_progress *progress,
                   void *context);
void trial_clear(struct trial *trial);
