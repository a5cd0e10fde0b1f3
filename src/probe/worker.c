#include "probe/worker.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/strings.h"
#include "probe/timer.h"

struct worker {
    pid_t pid;
    int socket;
    struct progress *progress;
    struct event *readable, *timer;
    struct timeouts timeouts;
    struct text inbox;
    bool has_answered;
    struct reaper *reaper;
    worker_report_fn *on_report;
    void *context;
};

static void report_death(struct worker *worker)
{
    event_del(worker->readable);
    event_del(worker->timer);
    struct report report = {OUTCOME_DIED, .step = worker->progress->step};
    worker->on_report(worker, &report, worker->context);
}

static void report_if_complete(struct worker *worker)
{
    struct report report = {.outcome = OUTCOME_ANSWERED};
    if (worker->inbox.length < sizeof report.answer)
        return;
    memcpy(&report.answer, worker->inbox.data, sizeof report.answer);
    size_t received = worker->inbox.length - sizeof report.answer;
    if (received < report.answer.node_bytes && received < ANSWER_MAX_BYTES)
        return;
    report.node = node_unpack(worker->inbox.data + sizeof report.answer, received);
    worker->inbox.length = 0;
    if (!report.node) {
        report_death(worker);
        return;
    }
    event_del(worker->timer);
    worker->has_answered = true;
    worker->on_report(worker, &report, worker->context);
}

static void on_readable(evutil_socket_t fd, short events, void *context)
{
    (void)events;
    struct worker *worker = context;
    char chunk[16384];
    ssize_t length = recv(fd, chunk, sizeof chunk, MSG_DONTWAIT);
    if (length > 0) {
        text_add_bytes(&worker->inbox, chunk, (size_t)length);
        report_if_complete(worker);
    } else if (length == 0 || (errno != EAGAIN && errno != EINTR)) {
        report_death(worker);
    }
}

static void on_timer(evutil_socket_t fd, short events, void *context)
{
    (void)fd, (void)events;
    struct worker *worker = context;
    int step = worker->progress->step;
    int64_t allowed_ms = step == STEP_START ? worker->timeouts.start_ms : worker->timeouts.step_ms;
    int64_t left_ms = worker->progress->began_ms + allowed_ms - clock_steady_ms();
    if (left_ms > 0) {
        /* The next step may be due before this one's time is up. */
        timer_set(worker->timer, MIN(left_ms, worker->timeouts.step_ms));
        return;
    }
    struct report report = {OUTCOME_STALLED, step, .waited_ms = allowed_ms};
    worker->on_report(worker, &report, worker->context);
}

static void make_environment(const char *machine_file, struct strings *environment)
{
    for (char **entry = environ; *entry; entry++) {
        if (!string_starts(*entry, "GPULOT_SIMULATE="))
            strings_add(environment, *entry);
    }
    strings_addf(environment, "GPULOT_SIMULATE=%s", machine_file ? machine_file : "");
}

/* The child gets no terminal signals and no output streams: NVIDIA's link stub writes a banner, and
 * a hung child that held a pipe open would block the pipe's reader. */
static int spawn(pid_t *pid, int socket, int progress_fd, const char *machine_file)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, socket, CHILD_SOCKET_FD);
    posix_spawn_file_actions_adddup2(&actions, progress_fd, CHILD_PROGRESS_FD);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);

    posix_spawnattr_t attributes;
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                              POSIX_SPAWN_SETPGROUP);

    AUTO_STRINGS struct strings environment = {0};
    make_environment(machine_file, &environment);
    char *arguments[] = {CHILD_NAME, CHILD_ARGUMENT, NULL};
    int errnum =
        posix_spawn(pid, "/proc/self/exe", &actions, &attributes, arguments, environment.items);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return errnum;
}

static int start(struct worker *worker, const char *machine_file, struct error *err)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_errno(err, errno, "socketpair");
    worker->socket = ends[0];
    AUTO_CLOSE int child_end = ends[1];

    AUTO_CLOSE int shared = memfd_create(CHILD_NAME, MFD_CLOEXEC);
    if (shared < 0 || ftruncate(shared, sizeof *worker->progress) < 0)
        return error_errno(err, errno, "memfd_create");
    void *page =
        mmap(NULL, sizeof *worker->progress, PROT_READ | PROT_WRITE, MAP_SHARED, shared, 0);
    if (page == MAP_FAILED)
        return error_errno(err, errno, "mmap");
    worker->progress = page;

    pid_t pid = 0;
    int errnum = spawn(&pid, child_end, shared, machine_file);
    if (errnum)
        return error_errno(err, errnum, "/proc/self/exe");
    worker->pid = pid;
    return 0;
}

struct worker *worker_new(struct event_base *base, struct reaper *reaper, const char *machine_file,
                          worker_report_fn *on_report, void *context, struct error *err)
{
    struct worker *worker = xcalloc(1, sizeof *worker);
    *worker =
        (struct worker){.socket = -1, .reaper = reaper, .on_report = on_report, .context = context};
    if (start(worker, machine_file, err) < 0) {
        error_wrap(err, "cannot start the probe");
        worker_free(worker);
        return NULL;
    }
    worker->timer = evtimer_new(base, on_timer, worker);
    worker->readable = event_new(base, worker->socket, EV_READ | EV_PERSIST, on_readable, worker);
    event_add(worker->readable, NULL);
    return worker;
}

void worker_free(struct worker *worker)
{
    if (!worker)
        return;
    if (worker->pid) {
        reaper_kill(worker->reaper, worker->pid);
        event_free(worker->readable);
        event_free(worker->timer);
    }
    if (worker->progress)
        munmap(worker->progress, sizeof *worker->progress);
    fd_close(&worker->socket);
    text_clear(&worker->inbox);
    free(worker);
}

void worker_ask(struct worker *worker, const struct probe_request *request,
                struct timeouts timeouts)
{
    progress_mark(worker->progress, worker->has_answered ? STEP_DRIVER : STEP_START);
    worker->timeouts = timeouts;
    timer_set(worker->timer, timeouts.step_ms);
    /* The socket is empty, so this fails only if the child is dead, which the loop will report. */
    send(worker->socket, request, sizeof *request, MSG_NOSIGNAL | MSG_DONTWAIT);
}

void worker_wait(struct worker *worker, struct timeouts timeouts)
{
    worker->timeouts = timeouts;
    timer_set(worker->timer, 0);
}

pid_t worker_pid(const struct worker *worker)
{
    return worker->pid;
}
