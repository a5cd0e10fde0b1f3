/* pbsdsh: one copy of a program for each line of the node file, inside the job that calls it. */
#include <unistd.h>

#include "base/alloc.h"
#include "base/exit.h"
#include "base/file.h"
#include "base/log.h"
#include "batch/spawn.h"
#include "batch/spool.h"
#include "launch/command.h"
#include "pbs/commands.h"
#include "pbs/notation.h"

#define NODE_FILE_MAX_BYTES ((size_t)REQUEST_MAX_CPUS * HOST_NAME_SIZE)

struct launcher {
    struct strings slots; /* each one's host */
    int64_t copies, only_slot;
    const char *only_host;
    bool once_a_host, in_turn, verbose;
    char **command;
    struct batch_task *chosen;
    size_t chosen_count;
    int status; /* of the first task to fail */
};

static void launcher_clear(struct launcher *launcher)
{
    strings_clear(&launcher->slots);
    free(launcher->chosen);
}

static int read_slots(struct launcher *launcher, struct error *err)
{
    const char *path = getenv("PBS_NODEFILE");
    if (!path || !getenv("GPULOT_JOB_ID"))
        return error_set(err, ERROR_INVALID, "this is not inside a job that qsub started");
    AUTO_TEXT struct text contents = {0};
    if (file_read(path, NODE_FILE_MAX_BYTES, &contents, err) < 0)
        return -1;
    for (char *rest = contents.data, *host; (host = strsep(&rest, "\n"));) {
        if (*host)
            strings_add(&launcher->slots, host);
    }
    int64_t count = (int64_t)launcher->slots.count;
    if (launcher->copies > count || launcher->only_slot >= count || count == 0)
        return error_set(err, ERROR_INVALID, "the job has only %d processor%s, numbered from 0",
                         (int)count, plural(count));
    return 0;
}

static int choose_slots(struct launcher *launcher, struct error *err)
{
    AUTO_STRINGS struct strings hosts = {0};
    size_t most = launcher->only_host ? 1 : launcher->copies ? (size_t)launcher->copies : SIZE_MAX;
    for (size_t i = 0; i < launcher->slots.count && launcher->chosen_count < most; i++) {
        const char *host = launcher->slots.items[i];
        if ((launcher->only_slot != UNKNOWN && (int64_t)i != launcher->only_slot) ||
            (launcher->only_host && !batch_same_host(host, launcher->only_host)) ||
            strings_contain(&hosts, host))
            continue;
        if (launcher->once_a_host)
            strings_add(&hosts, host);
        *ARRAY_PUSH(launcher->chosen, launcher->chosen_count) =
            (struct batch_task){host, .slot = (int64_t)i};
    }
    if (launcher->chosen_count)
        return 0;
    return error_set(err, ERROR_INVALID, "the job has no %sprocessor on %.80s",
                     launcher->only_slot == UNKNOWN ? "" : "such ", launcher->only_host);
}

static void report(struct launcher *launcher, const struct batch_task *task)
{
    int status = task->wait_status == UNKNOWN ? EXIT_REFUSED : exit_code_of(task->wait_status);
    if (task->wait_status == UNKNOWN)
        log_notice("task %d on %s has no exit status", (int)task->slot, task->host);
    else if (status || launcher->verbose)
        log_notice("task %d exit status %d", (int)task->slot, status);
    launcher->status = launcher->status ? launcher->status : status;
}

static int run_tasks(struct launcher *launcher, struct error *err)
{
    /* A job that release 0.1.0 started has no spool, and keeps this beside its node file. */
    AUTO_FREE char *in_spool = batch_spool_path(BATCH_ENVIRONMENT_FILE),
                   *beside = xasprintf("%senv", getenv("PBS_NODEFILE"));
    struct batch_spawn spawn = {
        &pbs_dialect,
        .first_environment = in_spool && access(in_spool, F_OK) == 0 ? in_spool : beside,
        .command = launcher->command, .patience_ms = BATCH_BRIEF_PATIENCE_MS};
    /* Not GPULOT_JOB_ID, which a `gpulot run` inside the job replaces. */
    const char *id = getenv("PBS_JOBID");
    if (pbs_id_parse(id ? id : "", getenv("PBS_SERVER"), &spawn.job, err) < 0)
        return error_wrap(err, "PBS_JOBID");

    size_t at_once = launcher->in_turn ? 1 : launcher->chosen_count;
    for (size_t first = 0; first < launcher->chosen_count && !spawn.signal; first += at_once) {
        if (batch_spawn_run(&spawn, launcher->chosen + first, at_once, err) < 0)
            return -1;
        for (size_t i = first; i < first + at_once; i++)
            report(launcher, &launcher->chosen[i]);
    }
    if (spawn.signal)
        exit_by_signal(spawn.signal);
    return 0;
}

int pbs_pbsdsh(struct batch_client *client, int argc, char **argv)
{
    (void)client;
    AUTO(launcher_clear) struct launcher launcher = {.only_slot = UNKNOWN};
    struct error err;
    for (int letter; (letter = getopt(argc, argv, "+c:h:n:osuv")) != -1;) {
        if (letter == '?')
            return BATCH_MISUSED;
        if ((letter == 'c' || letter == 'n') &&
            integer_parse(optarg, letter == 'c', REQUEST_MAX_CPUS,
                          letter == 'c' ? &launcher.copies : &launcher.only_slot, &err) < 0) {
            log_notice("-%c: %s", letter, err.text);
            return BATCH_MISUSED;
        }
        launcher.only_host = letter == 'h' ? optarg : launcher.only_host;
        launcher.in_turn = launcher.in_turn || letter == 's';
        launcher.once_a_host = launcher.once_a_host || letter == 'u';
        launcher.verbose = launcher.verbose || letter == 'v';
    }
    launcher.command = argv + optind;
    if (!*launcher.command)
        return BATCH_MISUSED;
    if (read_slots(&launcher, &err) == 0 && choose_slots(&launcher, &err) == 0 &&
        run_tasks(&launcher, &err) == 0)
        return launcher.status;
    log_notice("%s", err.text);
    return 1;
}
