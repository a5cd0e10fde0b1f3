/* pool.h - this host as the placement engine must see it. */
#pragma once
#include "node/local_node.h"

/* As `fill_pool` in manager/executor.h. */
void node_fill_pool(struct local_node *n, struct job_id parent, enum pool_detail detail,
                    struct filled_pool *filled);
