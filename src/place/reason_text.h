/* reason_text.h - units and obstacles in words. */
#pragma once
#include "base/text.h"
#include "place/fit.h"

/* "GPU 2 (NVIDIA L40S)", with its host if the pool has several. */
void reason_add_label(const struct pool *pool, const struct host *host, const struct unit *unit,
                      struct text *text);

/* What follows the label: "held by job 12". `take` is as fit_unit left it. */
void reason_add_obstacle(const struct ask *ask, const struct host *host, const struct unit *unit,
                         enum obstacle obstacle, const struct take *take, struct text *text);

/* What one task wants: "2 cards", "10240 MiB of 1 card". */
void reason_add_need(const struct task_group *group, struct text *text);
