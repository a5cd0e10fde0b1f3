/* options.h - the command line of `gpulot replay`. */
#pragma once
#include "replay/run.h"

struct options {
    const char *nodes, *pods, *placements, *plot;
    struct scenario_settings settings;
    struct run runs[CONTENDER_COUNT]; /* with their contender and `indexed` set */
    size_t run_count;
    bool json, help;
};

extern const char options_help[];

MUST_USE int options_parse(struct options *options, int argc, char **argv, struct error *err);
