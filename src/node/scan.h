/* scan.h - keeps the node's inventory current. Scans are numbered, and one runs at a time. */
#pragma once
#include "node/local_node.h"

/* Asks for a scan that begins after now, and returns its number. A scheduling pass follows it. */
int64_t node_want_scan(struct local_node *n);

/* The same, where nobody waits for the answer. */
int64_t node_want_routine_scan(struct local_node *n);

/* The same as the first, and the driver is asked who is on the grant's cards in any case. */
int64_t node_want_processes(struct local_node *n, const struct grant *grant);

/* A private daemon with nothing to do lets go of the driver until its next scan. Returns whether it
 * has, in which case no routine scan should be asked for. Call at each tick. */
bool scan_release_if_idle(struct local_node *n);

/* Begins the next scan, if one is wanted and none is running. */
void scan_begin(struct local_node *n);

/* The probe's callback. `inventory` is NULL if nothing has changed. */
void scan_on_done(struct node *inventory, void *context);

/* Gives the inventory the labels of the settings, and those that follow from its cards. */
void scan_apply_labels(struct local_node *n);
