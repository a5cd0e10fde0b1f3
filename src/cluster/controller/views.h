/* views.h - the web page's overview and timeline of a cluster.
 *
 * Meters change all the time, so hosts send their samples only while the overview is asked for. */
#pragma once
#include "cluster/controller/controller.h"

/* Answers `overview` or `spans`. */
int views_handle(struct controller *c, struct rpc *rpc, struct error *err);

/* For MSG_SAMPLE. */
void views_take_sample(struct controller *c, const char *host_name, json_t *sample);
