/* options.h - the command line of `gpulot replay`. */
#pragma once
#include "base/program.h"
#include "replay/trial.h"

struct options {
    const char *nodes, *pods, *placements, *plot;
    struct scenario_settings settings;
    struct trial trials[CONTENDER_COUNT]; /* with their contender and `indexed` set */
    size_t trial_count;
    bool json;
};

extern const struct program replay_program;

/* The flags that only a replay of pods takes. */
extern const struct flag_rule pod_flags[];

MUST_USE int options_read(struct options *options, const struct arguments *arguments,
                          struct error *err);
