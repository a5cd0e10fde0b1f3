/* jobs.h - lists of jobs, as they are shown. */
#pragma once
#include "base/json.h"

void jobs_print(const json_t *jobs, bool with_users);
