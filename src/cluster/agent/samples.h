/* samples.h - sends the controller this host's samples, but only while somebody watches them. */
#pragma once
#include "cluster/agent/agent.h"

/* For MSG_WATCH. The next sample is sent even if it is like the last. */
void samples_take_watch(struct agent *a);

/* Sends one that differs from the last, as often as `sampling.every` allows. */
void samples_tick(struct agent *a);
