/* attributes.h - the attributes of a group that a job's constraints can test. Pure.
 *
 * Nomad has attributes only for groups, so each must hold for every card. A number is the minimum,
 * and any other value must be the same on all. A value that some card lacks is left out. */
#pragma once
#include "nomad/device_list.h"

/* {NAME: {"value": a number, string or boolean, "unit": one of Nomad's or null}} */
json_t *attributes_make(const struct group *group, const struct options *options,
                        const struct node *node);
