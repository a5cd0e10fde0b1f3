/* pbsdsh: one copy of a program for each line of the node file, inside the job that calls it. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/log.h"
#include "launch/command.h"
#include "pbs/commands.h"
#include "pbs/notation.h"

#define NODE_FILE_MAX_BYTES ((size_t)REQUEST_MAX_CPUS * HOST_NAME_SIZE)

struct spawn {
    struct strings slots; /* each one's host */
    int64_t copies, only_slot;
    const char *only_host;
    bool once_a_host, in_turn, verbose;
    char **command;
    int status; /* of the first task to fail */
};

static void spawn_clear(struct spawn *spawn)
{
    strings_clear(&spawn->slots);
}

static int read_slots(struct spawn *spawn, struct error *err)
{
    const char *path = getenv("PBS_NODEFILE");
    if (!path || !getenv("GPULOT_JOB_ID"))
        return error_set(err, ERROR_INVALID, "this is not inside a job that qsub started");
    AUTO_TEXT struct text contents = {0};
    if (file_read(path, NODE_FILE_MAX_BYTES, &contents, err) < 0)
        return -1;
    for (char *rest = contents.data, *host; (host = strsep(&rest, "\n"));) {
        if (*host)
            strings_add(&spawn->slots, host);
    }
    int64_t count = (int64_t)spawn->slots.count;
    if (spawn->copies > count || spawn->only_slot >= count || count == 0)
        return error_set(err, ERROR_INVALID, "the job has only %d processor%s, numbered from 0",
                         (int)count, plural(count));
    struct host_identity here;
    int result = host_identify(&here, err);
    for (size_t i = 0; result == 0 && i <= spawn->slots.count; i++) {
        const char *host = i < spawn->slots.count ? spawn->slots.items[i] : spawn->only_host;
        if (host && !pbs_same_host(host, here.name))
            result = error_set(err, ERROR_REFUSED, "tasks can be started only on %s, not on %.80s",
                               here.name, host);
    }
    host_identity_clear(&here);
    return result;
}

static _Noreturn void become_task(const struct spawn *spawn, int64_t slot)
{
    char number[24];
    snprintf(number, sizeof number, "%d", (int)slot);
    setenv("PBS_VNODENUM", number, true);
    /* The script itself is task 1. */
    snprintf(number, sizeof number, "%d", (int)slot + 2);
    setenv("PBS_TASKNUM", number, true);
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    execvp(spawn->command[0], spawn->command);
    int status = errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
    log_notice("%s: %s", spawn->command[0], strerror(errno));
    _exit(status);
}

static void await_task(struct spawn *spawn, pid_t task, int64_t slot)
{
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(task, &status, 0));
    int code = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    if (code || spawn->verbose)
        log_notice("task %d exit status %d", (int)slot, code);
    spawn->status = spawn->status ? spawn->status : code;
}

static int run_tasks(struct spawn *spawn, struct error *err)
{
    /* Every slot is on this host. */
    int64_t first = MAX(spawn->only_slot, 0), count = (int64_t)spawn->slots.count, started = 0;
    count = spawn->copies ? spawn->copies : count;
    count = spawn->only_slot != UNKNOWN || spawn->only_host || spawn->once_a_host ? 1 : count;
    AUTO_FREE pid_t *tasks = xcalloc((size_t)count, sizeof *tasks);
    int result = 0;
    for (; started < count; started++) {
        tasks[started] = fork();
        if (tasks[started] == 0)
            become_task(spawn, first + started);
        if (tasks[started] < 0) {
            result = error_errno(err, errno, "cannot start task %d", (int)(first + started));
            break;
        }
        if (spawn->in_turn)
            await_task(spawn, tasks[started], first + started);
    }
    for (int64_t i = 0; i < started && !spawn->in_turn; i++)
        await_task(spawn, tasks[i], first + i);
    return result;
}

int pbs_pbsdsh(int argc, char **argv)
{
    AUTO(spawn_clear) struct spawn spawn = {.only_slot = UNKNOWN};
    struct error err;
    for (int letter; (letter = getopt(argc, argv, "+c:h:n:osuv")) != -1;) {
        if (letter == '?')
            return PBS_MISUSED;
        if ((letter == 'c' || letter == 'n') &&
            integer_parse(optarg, letter == 'c', REQUEST_MAX_CPUS,
                          letter == 'c' ? &spawn.copies : &spawn.only_slot, &err) < 0) {
            log_notice("-%c: %s", letter, err.text);
            return PBS_MISUSED;
        }
        spawn.only_host = letter == 'h' ? optarg : spawn.only_host;
        spawn.in_turn = spawn.in_turn || letter == 's';
        spawn.once_a_host = spawn.once_a_host || letter == 'u';
        spawn.verbose = spawn.verbose || letter == 'v';
    }
    spawn.command = argv + optind;
    if (!*spawn.command)
        return PBS_MISUSED;
    if (read_slots(&spawn, &err) == 0 && run_tasks(&spawn, &err) == 0)
        return spawn.status;
    log_notice("%s", err.text);
    return 1;
}
