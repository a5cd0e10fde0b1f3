#include "queue/runtimes.h"

#include <math.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

#define BURST_MS 600000
/* The estimate when nothing at all is known. */
#define FIRST_GUESS_MS 3600000
/* Each run time counts this much less than the next one of its group. */
#define FADE 0.9
/* What the wider groups say counts as this many run times. */
#define WIDER_WEIGHT 0.25

#define SET_COUNT 4096
#define SET_SIZE 4

/* A weighted sum of the logarithms of run times. */
struct evidence {
    double log_sum, weight;
};

struct group {
    uint64_t key;
    uint64_t used_at; /* by the count of uses */
    uint64_t round;   /* in which `running` was added up */
    struct evidence ended, running;
};

struct runtimes {
    uint64_t uses, round;
    struct group sets[SET_COUNT][SET_SIZE];
};

/* The key of the jobs within a group that also share `trait`. Never 0. */
static uint64_t narrow(uint64_t key, uint64_t trait)
{
    return bytes_hash((uint64_t[]){key, trait}, 2 * sizeof key) | 1;
}

struct job_traits job_traits_make(unsigned owner, const char *name, const char *command,
                                  int64_t gpu_milli, int64_t submitted_ms)
{
    struct job_traits traits = {{[GROUP_ALL] = 1}};
    uint64_t *keys = traits.keys, burst = (uint64_t)(submitted_ms / BURST_MS);
    keys[GROUP_SIZE] = narrow(keys[GROUP_ALL], (uint64_t)gpu_milli);
    keys[GROUP_OWNER] = narrow(keys[GROUP_SIZE], owner);
    keys[GROUP_BURST] = narrow(keys[GROUP_OWNER], burst);
    if (name) {
        keys[GROUP_NAME] = narrow(keys[GROUP_OWNER], bytes_hash(name, strlen(name)));
        keys[GROUP_NAME_BURST] = narrow(keys[GROUP_NAME], burst);
    }
    if (command) {
        /* A job is often named as its command, and the two groups must still differ. */
        uint64_t hash = ~bytes_hash(command, strlen(command));
        keys[GROUP_COMMAND] = narrow(keys[GROUP_OWNER], hash);
        keys[GROUP_NAME_COMMAND] = name ? narrow(keys[GROUP_NAME], hash) : 0;
    }
    return traits;
}

struct runtimes *runtimes_new(void)
{
    return xcalloc(1, sizeof(struct runtimes));
}

void runtimes_free(struct runtimes *runtimes)
{
    free(runtimes);
}

static size_t set_of(uint64_t key)
{
    return (key >> 32) % SET_COUNT;
}

/* NULL if nothing is known of it. */
static const struct group *group_find(const struct runtimes *runtimes, uint64_t key)
{
    const struct group *set = runtimes->sets[set_of(key)];
    for (size_t i = 0; key && i < SET_SIZE; i++) {
        if (set[i].key == key)
            return &set[i];
    }
    return NULL;
}

static struct group *group_open(struct runtimes *runtimes, uint64_t key)
{
    struct group *set = runtimes->sets[set_of(key)], *group = set;
    for (size_t i = 1; i < SET_SIZE && group->key != key; i++) {
        if (set[i].key == key || set[i].used_at < group->used_at)
            group = &set[i];
    }
    if (group->key != key)
        *group = (struct group){.key = key};
    group->used_at = ++runtimes->uses;
    return group;
}

static double log_of(int64_t time_ms)
{
    return log((double)MAX(time_ms, 1));
}

void runtimes_add_ended(struct runtimes *runtimes, const struct job_traits *traits, int64_t ran_ms)
{
    for (size_t i = 0; i < GROUP_COUNT; i++) {
        if (!traits->keys[i])
            continue;
        struct evidence *ended = &group_open(runtimes, traits->keys[i])->ended;
        *ended =
            (struct evidence){ended->log_sum * FADE + log_of(ran_ms), ended->weight * FADE + 1};
    }
}

/* Long jobs outlast short ones, so those that run are no fair sample of a group, and together count
 * as one. The jobs of a burst began together, so each of those counts. */
static struct evidence running_evidence(const struct group *group, enum runtime_group kind)
{
    struct evidence running = group->running;
    bool is_burst = kind == GROUP_BURST || kind == GROUP_NAME_BURST;
    return is_burst ? running : (struct evidence){running.log_sum / running.weight, 1};
}

static struct runtime_estimate estimate(const struct runtimes *runtimes,
                                        const struct job_traits *traits, bool with_running)
{
    double log_ms = log_of(FIRST_GUESS_MS), wider_weight = 0;
    bool is_owners = false;
    for (enum runtime_group kind = 0; kind < GROUP_COUNT; kind++) {
        const struct group *group = group_find(runtimes, traits->keys[kind]);
        if (!group)
            continue;
        struct evidence own = group->ended;
        is_owners = is_owners || (kind >= GROUP_OWNER && own.weight > 0);
        if (with_running && group->round == runtimes->round && group->running.weight > 0) {
            struct evidence running = running_evidence(group, kind);
            own = (struct evidence){own.log_sum + running.log_sum, own.weight + running.weight};
        }
        if (own.weight > 0) {
            log_ms = (own.log_sum + wider_weight * log_ms) / (own.weight + wider_weight);
            wider_weight = WIDER_WEIGHT;
        }
    }
    return (struct runtime_estimate){llround(exp(log_ms)), is_owners};
}

struct runtime_estimate runtimes_estimate(const struct runtimes *runtimes,
                                          const struct job_traits *traits)
{
    return estimate(runtimes, traits, true);
}

void runtimes_forget_running(struct runtimes *runtimes)
{
    runtimes->round++;
}

void runtimes_add_running(struct runtimes *runtimes, const struct job_traits *traits,
                          int64_t age_ms)
{
    /* Run times have a long tail, so a job is taken to be a third of the way through. That tells
     * nothing while it is still young. */
    int64_t run_ms = 3 * age_ms;
    if (run_ms <= estimate(runtimes, traits, false).run_ms)
        return;
    for (size_t i = 0; i < GROUP_COUNT; i++) {
        if (!traits->keys[i])
            continue;
        struct group *group = group_open(runtimes, traits->keys[i]);
        if (group->round != runtimes->round)
            group->running = (struct evidence){0};
        group->round = runtimes->round;
        group->running.log_sum += log_of(run_ms);
        group->running.weight++;
    }
}
