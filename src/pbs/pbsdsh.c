/* pbsdsh: one copy of a program for each line of the node file, inside the job that calls it. Local
 * tasks are its children, and it has one task client for each other host. */
#include <errno.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "launch/command.h"
#include "launch/tree.h"
#include "pbs/commands.h"
#include "pbs/notation.h"
#include "pbs/runner.h"
#include "pbs/task.h"
#include "pbs/task_client.h"

#define NODE_FILE_MAX_BYTES ((size_t)REQUEST_MAX_CPUS * HOST_NAME_SIZE)

/* How long we stay, once signalled, to see our tasks end. */
#define EXIT_WAIT_MS 5000

/* A task on this host, or the task client for another host. */
struct child {
    pid_t pid;
    int64_t slot; /* UNKNOWN for a task client */
};

struct spawn {
    struct strings slots; /* each one's host */
    struct host_identity here;
    int64_t copies, only_slot;
    const char *only_host;
    bool once_a_host, in_turn, verbose;
    char **command;

    int64_t *chosen; /* slots, in order */
    size_t chosen_count;
    int *statuses; /* by slot, shared with task clients; UNKNOWN until the task has ended */
    struct child *children;
    size_t child_count;
    int signal; /* the first that told us to end */
    int64_t leave_at_ms;
    int status; /* of the first task to fail */
};

static void spawn_clear(struct spawn *spawn)
{
    if (spawn->statuses)
        munmap(spawn->statuses, spawn->slots.count * sizeof *spawn->statuses);
    strings_clear(&spawn->slots);
    host_identity_clear(&spawn->here);
    free(spawn->chosen);
    free(spawn->children);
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
    return host_identify(&spawn->here, err);
}

static int choose_slots(struct spawn *spawn, struct error *err)
{
    AUTO_STRINGS struct strings hosts = {0};
    size_t most = spawn->only_host ? 1 : spawn->copies ? (size_t)spawn->copies : SIZE_MAX;
    for (size_t i = 0; i < spawn->slots.count && spawn->chosen_count < most; i++) {
        const char *host = spawn->slots.items[i];
        if ((spawn->only_slot != UNKNOWN && (int64_t)i != spawn->only_slot) ||
            (spawn->only_host && !pbs_same_host(host, spawn->only_host)) ||
            strings_contain(&hosts, host))
            continue;
        if (spawn->once_a_host)
            strings_add(&hosts, host);
        *ARRAY_PUSH(spawn->chosen, spawn->chosen_count) = (int64_t)i;
    }
    if (spawn->chosen_count)
        return 0;
    return error_set(err, ERROR_INVALID, "the job has no %sprocessor on %.80s",
                     spawn->only_slot == UNKNOWN ? "" : "such ", spawn->only_host);
}

/* If we are killed, the child gets TERM. */
static pid_t add_child(struct spawn *spawn, int64_t slot, struct error *err)
{
    pid_t parent = getpid(), pid = fork();
    if (pid < 0)
        return error_errno(err, errno, "cannot start a process");
    if (pid > 0)
        *ARRAY_PUSH(spawn->children, spawn->child_count) = (struct child){pid, slot};
    else if (prctl(PR_SET_PDEATHSIG, SIGTERM) == 0 && getppid() != parent)
        _exit(EXIT_REFUSED);
    return pid;
}

static _Noreturn void become_task_client(struct spawn *spawn, const char *host, json_t *slots)
{
    /* So that the client survives a KILL of our process group, and can end the tasks. */
    setsid();
    sigset_t broken;
    sigemptyset(&broken);
    sigaddset(&broken, SIGPIPE);
    sigprocmask(SIG_BLOCK, &broken, NULL);
    struct error err;
    int *statuses = xcalloc(json_array_size(slots), sizeof *statuses);
    int result = pbs_task_client_run(host, spawn->command, slots, statuses, &err);
    if (result < 0)
        log_notice("%s: %s", host, err.text);
    for (size_t i = 0; result == 0 && i < json_array_size(slots); i++)
        spawn->statuses[json_integer_value(json_array_get(slots, i))] = statuses[i];
    _exit(0);
}

static int start_tasks(struct spawn *spawn, const int64_t *slots, size_t count, struct error *err)
{
    AUTO_JSON json_t *elsewhere = json_object();
    for (size_t i = 0; i < count; i++) {
        const char *host = spawn->slots.items[slots[i]];
        if (!string_equal(host, spawn->here.name)) {
            if (!json_object_get(elsewhere, host))
                json_object_set_new_nocheck(elsewhere, host, json_array());
            json_array_append_new(json_object_get(elsewhere, host), json_integer(slots[i]));
            continue;
        }
        pid_t task = add_child(spawn, slots[i], err);
        if (task == 0)
            pbs_task_become(spawn->command, slots[i]);
        if (task < 0)
            return -1;
    }
    const char *host;
    json_t *its_slots;
    json_object_foreach (elsewhere, host, its_slots) {
        pid_t client = add_child(spawn, UNKNOWN, err);
        if (client == 0)
            become_task_client(spawn, host, its_slots);
        if (client < 0)
            return -1;
    }
    return 0;
}

static void reap(struct spawn *spawn)
{
    int status = 0;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
        for (size_t i = 0; i < spawn->child_count; i++) {
            struct child *child = &spawn->children[i];
            if (child->pid != pid)
                continue;
            if (child->slot != UNKNOWN)
                spawn->statuses[child->slot] = pbs_task_status(status);
            *child = spawn->children[--spawn->child_count];
            break;
        }
    }
}

static void pass_on(struct spawn *spawn, const siginfo_t *info)
{
    if (!spawn->signal) {
        spawn->signal = info->si_signo;
        spawn->leave_at_ms = clock_steady_ms() + EXIT_WAIT_MS;
    }
    if (info->si_code != SI_KERNEL) {
        AUTO_TREE struct tree tree = {.reaper = getpid(), .owner = UNKNOWN, .manager = ""};
        tree_signal(&tree, info->si_signo);
        return;
    }
    /* The terminal has already signalled the local tasks. */
    for (size_t i = 0; i < spawn->child_count; i++) {
        if (spawn->children[i].slot == UNKNOWN)
            kill(spawn->children[i].pid, info->si_signo);
    }
}

static void await_children(struct spawn *spawn, const sigset_t *awaited)
{
    while (spawn->child_count) {
        int64_t left_ms = spawn->leave_at_ms - clock_steady_ms();
        if (spawn->signal && left_ms <= 0)
            return;
        struct timespec left = {left_ms / 1000, left_ms % 1000 * 1000000};
        siginfo_t info;
        int signal = sigtimedwait(awaited, &info, spawn->signal ? &left : NULL);
        if (signal == SIGCHLD)
            reap(spawn);
        else if (signal > 0)
            pass_on(spawn, &info);
    }
}

static void report(struct spawn *spawn, int64_t slot)
{
    int status = spawn->statuses[slot];
    if (status == UNKNOWN)
        log_notice("task %d on %s has no exit status", (int)slot, spawn->slots.items[slot]);
    else if (status || spawn->verbose)
        log_notice("task %d exit status %d", (int)slot, status);
    if (!spawn->status)
        spawn->status = status == UNKNOWN ? EXIT_REFUSED : status;
}

/* qsig signals every task directly, and a USR1 meant for the tasks must not kill pbsdsh. */
static void block_signals(sigset_t *awaited)
{
    pbs_ending_signals(awaited);
    sigaddset(awaited, SIGCHLD);
    signal(SIGCHLD, SIG_DFL);
    sigset_t blocked = *awaited;
    sigaddset(&blocked, SIGUSR1);
    sigaddset(&blocked, SIGUSR2);
    sigprocmask(SIG_BLOCK, &blocked, NULL);
}

static int run_tasks(struct spawn *spawn, struct error *err)
{
    void *shared = mmap(NULL, spawn->slots.count * sizeof *spawn->statuses, PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        return error_errno(err, errno, "cannot hold the tasks' statuses");
    spawn->statuses = shared;
    for (size_t i = 0; i < spawn->slots.count; i++)
        spawn->statuses[i] = UNKNOWN;
    sigset_t awaited;
    block_signals(&awaited);
    size_t at_once = spawn->in_turn ? 1 : spawn->chosen_count;
    for (size_t first = 0; first < spawn->chosen_count && !spawn->signal; first += at_once) {
        if (start_tasks(spawn, spawn->chosen + first, at_once, err) < 0)
            return -1;
        await_children(spawn, &awaited);
        for (size_t i = first; i < first + at_once; i++)
            report(spawn, spawn->chosen[i]);
    }
    if (spawn->signal)
        pbs_die_of(spawn->signal);
    return 0;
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
    if (read_slots(&spawn, &err) == 0 && choose_slots(&spawn, &err) == 0 &&
        run_tasks(&spawn, &err) == 0)
        return spawn.status;
    log_notice("%s", err.text);
    return 1;
}
