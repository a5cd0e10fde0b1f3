/* jobs.h - printing lists of jobs. */
#pragma once
#include "base/json.h"

void jobs_print(const json_t *jobs, bool with_users);
