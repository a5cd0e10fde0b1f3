/* simulate - runs a cluster through seeded accidents, and checks its promises. */
#include <inttypes.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/program.h"
#include "cluster/controller/rollback.h"
#include "manager/jobs.h"
#include "place/pool.h"
#include "world.h"

/* Calm spells, in which the order of the queue is checked, alternate with storms. */
#define SPELL_MS 60000
/* With no more faults, every job must end within this. */
#define DRAIN_MS 600000

struct world world;

static const struct flag_rule flags[] = {
    {"seed", "N", "the first seed; by default 1"},
    {"runs", "N", "how many seeds to run; by default 1"},
    {"jobs", "N", "for each seed; by default 2000"},
    {"without", "top-job|rollback", "take that safeguard out, to see the checker fail"},
    {"trace", NULL, "print all that happens"},
    {0},
};

static const struct program program = {
    .name = "simulate",
    .synopsis = "[FLAG...]",
    .summary = "run a cluster through seeded accidents, and check its promises",
    .syntax.options = {flags},
};

/* SplitMix64. */
int64_t draw(int64_t below)
{
    uint64_t z = world.chance += 0x9e3779b97f4a7c15U;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9U;
    z = (z ^ z >> 27) * 0x94d049bb133111ebU;
    return (int64_t)((z ^ z >> 31) % (uint64_t)below);
}

bool one_in(int64_t times)
{
    return draw(times) == 0;
}

void trace(const char *format, ...)
{
    if (!world.verbose)
        return;
    printf("%9" PRId64 " ", world.now_ms);
    va_list arguments;
    va_start(arguments, format);
    vprintf(format, arguments);
    va_end(arguments);
    putchar('\n');
}

/* The linker sends calls of these two functions here, and gives the real ones these names. */
bool real_pool_lift(struct pool *pool, enum withhold_term term) __asm__("__real_pool_lift");
bool maybe_pool_lift(struct pool *pool, enum withhold_term term) __asm__("__wrap_pool_lift");
enum recall real_take_hello(struct controller *c,
                            const struct cluster_msg *hello) __asm__("__real_rollback_take_hello");
enum recall maybe_take_hello(struct controller *c,
                             const struct cluster_msg *hello) __asm__("__wrap_rollback_take_hello");

bool maybe_pool_lift(struct pool *pool, enum withhold_term term)
{
    return world.without != FIX_TOP_JOB && real_pool_lift(pool, term);
}

enum recall maybe_take_hello(struct controller *c, const struct cluster_msg *hello)
{
    return world.without == FIX_ROLLBACK ? RECALL_WHOLE : real_take_hello(c, hello);
}

static void cause_a_fault(bool may_restore)
{
    struct machine *host = &world.hosts[draw(HOSTS)];
    int64_t lasts_ms = draw(one_in(4) ? 20000 : 3000);
    world.fault_ms = MAX(world.fault_ms, world.now_ms + lasts_ms);
    world.fault_count++;
    switch (draw(12)) {
    case 0:
        host_kill_daemon(host, lasts_ms);
        break;
    case 1:
    case 2:
        disk_crash_after(host->disk, 1 + (int)draw(20));
        break;
    case 3:
        host_cut_power(host, lasts_ms);
        break;
    case 4:
        disk_refuse_writes(host->disk, world.now_ms + lasts_ms);
        break;
    case 5:
        host->cut_off_until_ms = world.now_ms + lasts_ms;
        link_break(host);
        break;
    case 6:
        link_break(host);
        break;
    case 7:
    case 8:
        disk_crash_after(world.database, 1 + (int)draw(20));
        break;
    case 9:
        disk_refuse_writes(world.database, world.now_ms + draw(1000));
        break;
    case 10:
        database_back_up();
        break;
    default:
        database_restart(may_restore && one_in(2));
    }
}

static bool has_drained(void)
{
    bool busy =
        users_are_waiting() || !world.controller || world.controller->manager->submissions.count;
    for (const struct machine *host = world.hosts; host < world.hosts + HOSTS; host++)
        busy = busy || !host->daemon || !TAILQ_EMPTY(&host->daemon->node->jobs);
    return !busy;
}

/* Half the seeds have no restore, since some checks are waived for the jobs that one touches. */
static void run(void)
{
    for (int i = 0; i < HOSTS; i++)
        host_init(&world.hosts[i], i);
    world.current = world.hosts;
    database_init();
    int64_t progress_ms = 0;
    for (int submitted = 0;
         !world.failed && !has_drained() && world.now_ms - progress_ms < DRAIN_MS;) {
        world.now_ms += SLICE_MS;
        progress_ms = submitted == world.job_count ? progress_ms : world.now_ms;
        submitted = world.job_count;
        world.faults = world.now_ms / SPELL_MS % 2 && submitted < world.most_jobs;
        if (world.faults && one_in(30))
            cause_a_fault(world.seed % 2);
        users_advance();
        for (int i = 0; i < HOSTS; i++)
            host_advance(&world.hosts[i]);
        database_advance();
    }
    check_all_ended();
    for (int i = 0; i < HOSTS; i++)
        host_clear(&world.hosts[i]);
    database_clear();
    users_clear();
    checker_clear();
}

int main(int argc, char **argv)
{
    static const char *const fixes[] = {[FIX_TOP_JOB] = "top-job", [FIX_ROLLBACK] = "rollback"};
    AUTO_ARGUMENTS struct arguments arguments = {0};
    int status = program_start(&program, argv + (argc > 0), &arguments);
    if (status != PROGRAM_CONTINUE)
        return status;
    int64_t seed = 1, runs = 1, jobs = 2000;
    const char *without = option_value(&arguments, "without");
    int fix = without ? string_index(fixes, ARRAY_LEN(fixes), without) : NO_FIX;
    struct error err = {.text = "--without takes top-job or rollback"};
    if (fix < 0 || option_integer(&arguments, "seed", 0, INT32_MAX, &seed, &err) < 0 ||
        option_integer(&arguments, "runs", 1, INT32_MAX, &runs, &err) < 0 ||
        option_integer(&arguments, "jobs", 1, 10000000, &jobs, &err) < 0)
        return program_misused(&program, err.text);

    status = 0;
    for (uint64_t next = (uint64_t)seed; next < (uint64_t)(seed + runs); next++) {
        AUTO_FREE struct user_job *records = xcalloc((size_t)jobs, sizeof *records);
        world = (struct world){next,
                               next,
                               .without = (enum fix)fix,
                               .verbose = option_given(&arguments, "trace"),
                               .jobs = records,
                               .most_jobs = (int)jobs};
        run();
        status |= world.failed;
        if (!world.failed)
            printf("seed %" PRIu64 ": %d jobs, %" PRId64 " starts, %" PRId64 " faults, %" PRId64
                   " restores, %" PRId64 " preemptions, %" PRId64 " s, digest %016" PRIx64 "\n",
                   next, world.job_count, world.start_count, world.fault_count, world.restore_count,
                   world.preemption_count, world.now_ms / 1000, world.digest);
    }
    return status;
}
