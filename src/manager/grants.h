/* grants.h - a grant as reports show it, with each card's index on its host. */
#pragma once
#include "manager/manager.h"

/* A list of {"host", "uuid", "index", "share_mib"}. */
json_t *grant_cards_to_json(const struct manager *m, const struct grant *grant);

/* A list of {"host", "group", "cpu_milli", "gpus": [{"uuid", "index"}]}. `request` may be NULL. */
json_t *grant_tasks_to_json(const struct manager *m, const struct grant *grant,
                            const struct request *request);
