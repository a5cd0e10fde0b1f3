/* start.h - takes each job from its grant to its supervisor. */
#pragma once
#include "node/local_node.h"

/* A grant may rest on an old list of a card's processes. Gives back each job on whose cards a new
 * list has a newcomer, to be placed again. Until then no mode is set for it. */
void start_check_cards(struct local_node *n);

/* Launches the jobs that are ready. Their grants must have been synced. */
void start_ready_jobs(struct local_node *n);
