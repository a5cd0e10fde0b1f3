/* runtimes.h - how long a job is likely to run, learned from jobs like it.
 *
 * A job belongs to several groups, from all jobs down to those with its very owner, name and
 * command. Each group keeps the geometric mean of its recent run times. An estimate starts from the
 * widest group, and each narrower one that has any evidence then largely replaces it. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

/* From the widest to the narrowest. All but the first have jobs of one size, and all from
 * GROUP_OWNER on have one owner's. A burst is the jobs submitted in the same ten minutes, which are
 * usually one sweep. */
enum runtime_group {
    GROUP_ALL,
    GROUP_SIZE,
    GROUP_OWNER,
    GROUP_BURST,
    GROUP_NAME,
    GROUP_NAME_BURST,
    GROUP_COMMAND,
    GROUP_NAME_COMMAND,
    GROUP_COUNT,
};

/* The key of each of a job's groups, or 0 where it has none. */
struct job_traits {
    uint64_t keys[GROUP_COUNT];
};

/* `name` and `command` may be NULL. */
struct job_traits job_traits_make(unsigned owner, const char *name, const char *command,
                                  int64_t gpu_milli, int64_t submitted_ms);

/* Its size is fixed: the groups that were used longest ago make way for new ones. */
struct runtimes;

struct runtimes *runtimes_new(void);
void runtimes_free(struct runtimes *runtimes);

/* Learns from a job that has run to its end. */
void runtimes_add_ended(struct runtimes *runtimes, const struct job_traits *traits, int64_t ran_ms);

/* A job that goes on running is evidence too, long before it ends. To bring that up to
 * date, forget the running jobs, and add each again. */
void runtimes_forget_running(struct runtimes *runtimes);
void runtimes_add_running(struct runtimes *runtimes, const struct job_traits *traits,
                          int64_t age_ms);

struct runtime_estimate {
    int64_t run_ms;
    bool is_owners; /* it rests on the owner's own jobs of this size; otherwise it is a guess */
};

struct runtime_estimate runtimes_estimate(const struct runtimes *runtimes,
                                          const struct job_traits *traits);
