/* attributes.h - what a job's constraints can ask of a group. Pure.
 *
 * Nomad has attributes for groups and none for cards, so each must be true of every member: a
 * number is the least among them, and anything else is left out unless all agree. So is whatever
 * some member does not report. */
#pragma once
#include "nomad/device_list.h"

/* {NAME: {"value": a number, string or boolean, "unit": one of Nomad's or null}} */
json_t *attributes_make(const struct group *group, const struct options *options,
                        const struct node *node);
