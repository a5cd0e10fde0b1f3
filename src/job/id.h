/* id.h - how jobs are named. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

#include "base/units.h"

#define NO_INDEX (-1)
#define ARRAY_MAX_MEMBERS 100000

/* A cluster numbers its jobs from here, above those of each host's own history. */
#define CLUSTER_FIRST_NUMBER 1000001

/* "12" is a job, or a whole array; "12.3" is a member of one. */
struct job_id {
    int64_t number;
    int index; /* in its array, or NO_INDEX */
};

MUST_USE int job_id_parse(const char *text, struct job_id *id, struct error *err);
struct label job_id_label(struct job_id id);

/* Reads "1-100", "0,2,5" or "1-99:2" as indexes in rising order. The caller frees them. */
int *array_parse(const char *text, size_t *count, struct error *err);
