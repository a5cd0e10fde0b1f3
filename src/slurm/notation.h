/* notation.h - times, sizes and job ids as Slurm writes them. Each parser reads the whole of
 * `text`, and leaves its result alone on failure. */
#pragma once
#include <time.h>

#include "base/text.h"
#include "batch/notation.h"
#include "job/id.h"

/* M, M:S, H:M:S, D-H, D-H:M or D-H:M:S, rounded up to a minute. No limit is 0. */
MUST_USE int slurm_time_parse(const char *text, int64_t *seconds, struct error *err);

/* [D-]HH:MM:SS, and as squeue has it, where the hours may be left out too. */
struct label slurm_time_label(int64_t seconds);
struct label slurm_brief_time_label(int64_t seconds);

/* A whole number of MiB, or of the K, M, G or T that follows it. */
MUST_USE int slurm_size_parse(const char *text, int64_t *mib, struct error *err);

/* In the largest unit that it is a whole number of: 2G, 2049M. */
struct label slurm_size_label(int64_t mib);

/* A moment in local time, such as 2027-01-08T14:00, 16:00, tomorrow or now+2hours. With
 * `is_future`, a time of day that has passed means tomorrow's. */
MUST_USE int slurm_moment_parse(const char *text, time_t now, bool is_future, time_t *when,
                                struct error *err);

/* 2027-01-08T14:00:00, in local time. */
struct label slurm_moment_label(int64_t time_ms);

/* A member of an array needs a number of its own, which is never a job's: it is at least this. */
#define SLURM_MEMBER_NUMBERS 1000000000

/* What SLURM_JOB_ID holds. */
int64_t slurm_id_number(struct job_id id);

/* 12 or 12_3. */
struct label slurm_id_label(struct job_id id);

/* Reads either of those. */
MUST_USE int slurm_id_parse(const char *text, struct job_id *id, struct error *err);

/* Zero is an empty list. */
struct slurm_ids {
    struct slurm_id {
        struct job_id job;
        int step; /* its number, or one of those below */
    } * items;
    size_t count;
};

enum { SLURM_WHOLE_JOB = -1, SLURM_BATCH_STEP = -2 };

#define SLURM_IDS_MOST 200000

/* Adds a list such as 12,13_2,14_[1-3,7],15.0,16.batch. */
MUST_USE int slurm_ids_parse(struct slurm_ids *ids, const char *text, struct error *err);
void slurm_ids_clear(struct slurm_ids *ids);
#define AUTO_IDS AUTO(slurm_ids_clear)

/* Adds rising indexes as 1-3,7. */
void slurm_add_ranges(struct text *text, const int *indexes, size_t count);

/* Adds numbers with their repeats counted, as 4(x2),1. */
void slurm_add_repeats(struct text *text, const int64_t *numbers, size_t count);

/* Refuses the id of a step. */
MUST_USE int slurm_id_check_whole(struct slurm_id id, struct error *err);
