/* sample.h - the last sample of this host's cards, as the web page's overview takes it. */
#pragma once
#include "node/local_node.h"

/* {"gpus": {UUID: {"memory_used_mib", "load_percent", "temperature_c", "power_w"}},
 *  "job_memory_mib": {ID: {UUID: MIB}}, "drift": [...]}. It crosses a cluster, so keys may be added
 * and never changed. */
json_t *sample_to_json(struct local_node *n);
