/* id.h - how jobs are named. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

#include "base/json.h"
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

#define NO_JOB ((struct job_id){0, NO_INDEX})

static inline bool job_id_equal(struct job_id a, struct job_id b)
{
    return a.number == b.number && a.index == b.index;
}

static inline bool job_id_before(struct job_id a, struct job_id b)
{
    return a.number != b.number ? a.number < b.number : a.index < b.index;
}

/* For qsort. */
static inline int job_id_compare(struct job_id a, struct job_id b)
{
    return job_id_before(b, a) - job_id_before(a, b);
}

/* The id of a job's whole array, or of the job itself if it is in none. */
static inline struct job_id job_id_whole(int64_t number)
{
    return (struct job_id){number, NO_INDEX};
}

MUST_USE int job_id_from_json(const json_t *string, struct job_id *id, struct error *err);
MUST_USE int job_id_parse(const char *text, struct job_id *id, struct error *err);
struct label job_id_label(struct job_id id);
/* null for an id whose number is 0. */
json_t *job_id_to_json(struct job_id id);
/* A member of `object`, or NO_JOB if that is absent or no id. */
struct job_id job_id_of_key(const json_t *object, const char *key);

/* Reads "1-100", "0,2,5" or "1-99:2" as indexes in rising order. The caller frees them. */
int *array_parse(const char *text, size_t *count, struct error *err);
