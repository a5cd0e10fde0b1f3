/* options.h - the command line of `gpulot replay`. */
#pragma once
#include "base/program.h"
#include "replay/run.h"

struct options {
    const char *nodes, *pods, *placements, *plot;
    struct scenario_settings settings;
    struct run runs[CONTENDER_COUNT]; /* with their contender and `indexed` set */
    size_t run_count;
    bool json;
};

extern const struct program replay_program;

MUST_USE int options_read(struct options *options, const struct arguments *arguments,
                          struct error *err);
