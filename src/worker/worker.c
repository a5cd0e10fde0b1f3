#include "worker/worker.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/queue.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/process.h"

#define CHILDREN_MAX 32
#define USERS_CHILDREN_MAX 8
#define NO_USER ((uid_t)(-1))

struct worker {
    struct worker_pool *pool;
    worker_fn *work;
    const void *input;
    worker_done_fn *done; /* NULL once the worker has been given up */
    void *context;
    uid_t user;
    struct event *timeout, *readable;
    pid_t pid; /* 0 while it waits for a place */
    int64_t forked_ms;
    struct text received; /* a struct error, and then the output */
    TAILQ_ENTRY(worker) link;
};

struct worker_pool {
    struct event_base *events;
    int64_t timeout_ms;
    TAILQ_HEAD(, worker) waiting, running;
    size_t running_count, running_most;
};

static void worker_free(struct worker *worker)
{
    struct worker_pool *pool = worker->pool;
    if (worker->pid) {
        int fd = event_get_fd(worker->readable);
        event_free(worker->readable);
        close(fd);
        TAILQ_REMOVE(&pool->running, worker, link);
        pool->running_count--;
    } else {
        TAILQ_REMOVE(&pool->waiting, worker, link);
    }
    event_free(worker->timeout);
    text_clear(&worker->received);
    free(worker);
}

static _Noreturn void run_child(const struct worker *worker, int result_fd)
{
    /* The child must not keep the parent's locks, claims or pipes alive. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup3(result_fd, STDIN_FILENO, O_CLOEXEC);
    dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDOUT_FILENO);
    dup2(STDOUT_FILENO, STDERR_FILENO);
    process_close_others();

    struct error err = {0};
    struct text output = {0};
    if (worker->work(worker->input, &output, &err) == 0)
        err.kind = ERROR_NONE;
    _exit(fd_write_all(STDIN_FILENO, &err, sizeof err, NULL) < 0 ||
          fd_write_all(STDIN_FILENO, output.data, output.length, NULL) < 0);
}

static void report_result(struct worker *worker, int wait_status)
{
    struct error err;
    if (wait_status == 0 && worker->received.length >= sizeof err)
        memcpy(&err, worker->received.data, sizeof err);
    else
        error_set(&err, ERROR_SYSTEM, "the process that was asked has died");
    AUTO_TEXT struct text output = {0};
    if (!err.kind)
        text_add_bytes(&output, worker->received.data + sizeof err,
                       worker->received.length - sizeof err);
    TAKE(worker->done)(&output, err.kind ? &err : NULL, worker->context);
}

static void fork_waiting(struct worker_pool *pool);

static void on_readable(evutil_socket_t fd, short what, void *context)
{
    (void)what;
    struct worker *worker = context;
    char bytes[65536];
    ssize_t length = TEMP_FAILURE_RETRY(read(fd, bytes, sizeof bytes));
    if (length > 0) {
        text_add_bytes(&worker->received, bytes, (size_t)length);
        return;
    }
    /* The pipe closes only as the child exits, so this wait is short. */
    int status = -1;
    TEMP_FAILURE_RETRY(waitpid(worker->pid, &status, 0));
    if (worker->done)
        report_result(worker, status);
    struct worker_pool *pool = worker->pool;
    worker_free(worker);
    fork_waiting(pool);
}

static int fork_child(struct worker *worker)
{
    struct worker_pool *pool = worker->pool;
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    AUTO_CLOSE int ours = ends[0], theirs = ends[1];
    pid_t pid = fork();
    if (pid < 0)
        return -1;
    if (pid == 0)
        run_child(worker, theirs);
    worker->pid = pid;
    worker->forked_ms = clock_steady_ms();
    worker->readable =
        event_new(pool->events, fd_take(&ours), EV_READ | EV_PERSIST, on_readable, worker);
    TAILQ_REMOVE(&pool->waiting, worker, link);
    TAILQ_INSERT_TAIL(&pool->running, worker, link);
    pool->running_count++;
    return event_add(worker->readable, NULL);
}

static bool user_has_room(const struct worker_pool *pool, uid_t user)
{
    size_t count = 0;
    for (const struct worker *worker = TAILQ_FIRST(&pool->running); worker;
         worker = TAILQ_NEXT(worker, link))
        count += worker->user == user;
    return user == NO_USER || count < USERS_CHILDREN_MAX;
}

/* A worker that cannot be forked now stays in line, until another ends or its own time is up. */
static void fork_waiting(struct worker_pool *pool)
{
    for (struct worker *worker = TAILQ_FIRST(&pool->waiting), *next;
         worker && pool->running_count < pool->running_most; worker = next) {
        next = TAILQ_NEXT(worker, link);
        if (user_has_room(pool, worker->user) && fork_child(worker) < 0)
            return;
    }
}

/* A child that is stuck in the kernel keeps its place until it really exits. */
void worker_cancel(struct worker *worker)
{
    if (worker && worker->pid) {
        worker->done = NULL;
        evtimer_del(worker->timeout);
        kill(worker->pid, SIGKILL);
    } else if (worker) {
        worker_free(worker);
    }
}

static void on_timeout(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct worker *worker = context;
    struct error err;
    error_set(&err, ERROR_BUSY, "no answer came in %d s", (int)(worker->pool->timeout_ms / 1000));
    worker_done_fn *done = worker->done;
    void *done_context = worker->context;
    worker_cancel(worker);
    done(&(struct text){0}, &err, done_context);
}

struct worker *worker_start_for_user(struct worker_pool *pool, uid_t user, worker_fn *work,
                                     const void *input, worker_done_fn *done, void *context)
{
    struct worker *worker = xcalloc(1, sizeof *worker);
    *worker = (struct worker){pool, work, input, done, .context = context, .user = user};
    worker->timeout = evtimer_new(pool->events, on_timeout, worker);
    struct timeval timeout = {pool->timeout_ms / 1000, pool->timeout_ms % 1000 * 1000};
    evtimer_add(worker->timeout, &timeout);
    TAILQ_INSERT_TAIL(&pool->waiting, worker, link);
    fork_waiting(pool);
    return worker;
}

struct worker *worker_start(struct worker_pool *pool, worker_fn *work, const void *input,
                            worker_done_fn *done, void *context)
{
    return worker_start_for_user(pool, NO_USER, work, input, done, context);
}

int64_t worker_pool_lag_ms(const struct worker_pool *pool)
{
    const struct worker *oldest = TAILQ_FIRST(&pool->running);
    return oldest ? clock_steady_ms() - oldest->forked_ms : 0;
}

struct worker_pool *worker_pool_new(struct event_base *events, int64_t timeout_ms)
{
    struct worker_pool *pool = xcalloc(1, sizeof *pool);
    *pool = (struct worker_pool){events, .timeout_ms = timeout_ms, .running_most = CHILDREN_MAX};
    TAILQ_INIT(&pool->waiting);
    TAILQ_INIT(&pool->running);
    return pool;
}

void worker_pool_limit(struct worker_pool *pool, size_t children)
{
    pool->running_most = children;
}

void worker_pool_free(struct worker_pool *pool)
{
    if (!pool)
        return;
    for (struct worker *worker = TAILQ_FIRST(&pool->running), *next; worker; worker = next) {
        next = TAILQ_NEXT(worker, link);
        kill(worker->pid, SIGKILL);
        worker_free(worker);
    }
    for (struct worker *worker = TAILQ_FIRST(&pool->waiting), *next; worker; worker = next) {
        next = TAILQ_NEXT(worker, link);
        worker_free(worker);
    }
    free(pool);
}
