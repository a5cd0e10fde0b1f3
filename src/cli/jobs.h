/* jobs.h - lists of jobs, fetched and shown. */
#pragma once
#include "cli/session.h"

/* Every page of the `jobs` operation, as one array. It takes over `filter`, the request's body. */
json_t *jobs_fetch(struct session *session, json_t *filter, struct error *err);

void jobs_print(const json_t *jobs, bool with_users);
