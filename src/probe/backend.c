/* One worker, the reader, runs the requests in turn. If it stalls or dies, the card that it was on,
 * or else the driver, becomes a suspect, and a new reader repeats the request without it. Each
 * suspect is retried by its own worker, the tester, and is cleared once that succeeds. */
#include "probe/backend.h"

#include <stdio.h>
#include <sys/queue.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "probe/merge.h"
#include "probe/sysfs.h"
#include "probe/timer.h"
#include "probe/worker.h"

/* Without persistence mode, NVML wakes every card as it starts. */
#define START_MS_PER_CARD 3000

/* For each further card once one has stalled, so that many hung cards do not add up to minutes. */
#define HURRIED_STEP_MS 1000

#define TESTER_PAUSE_MS 500
#define LONGEST_CRASH_PAUSE_MS 30000
#define TESTER_TIMEOUT_FACTOR 2 /* times the reader's */

/* NVML sees a card that was reset, or newly permitted, only when it starts afresh. */
#define RENEWAL_INTERVAL_MS 60000

struct task {
    struct probe_request request;
    probe_mode_fn *done;
    void *context;
    bool saw_stall, saw_death;
    STAILQ_ENTRY(task) queue;
};

struct suspect {
    bool failed;
    struct scan_needs needs; /* of the scan in which it failed, which its tests repeat */
    enum driver_state state; /* DRIVER_HUNG or DRIVER_FAILED, of a card too */
    char reason[160];
    int64_t failed_ms, next_test_ms; /* by clock_steady_ms */
    struct worker *tester;
    pid_t last_pid; /* no tester starts while this process is stuck in the kernel */
};

struct backend {
    struct event_base *base;
    const struct host_identity *host;
    struct probe_target target;
    struct host_facts facts; /* of a real host */
    struct timeouts timeouts;
    probe_scan_fn *on_scan;
    void *context;

    STAILQ_HEAD(, task) tasks; /* the first is under way */
    bool scan_asked, released;
    struct worker *reader;
    int64_t renewed_ms;
    struct suspect suspects[1 + NODE_MAX_GPUS]; /* the driver, then each card */
    struct event *answer_timer, *tester_timer;
    struct reaper *reaper;

    struct node *last;
    struct text last_packed;
};

static void on_report(struct worker *worker, struct report *report, void *context);

static struct suspect *suspect_at(struct backend *backend, int step)
{
    return &backend->suspects[step < 0 || step >= NODE_MAX_GPUS ? 0 : 1 + step];
}

static struct suspect *driver_suspect(struct backend *backend)
{
    return suspect_at(backend, STEP_DRIVER);
}

/* The cards that have failed, except the one that is being tested. */
static uint64_t cards_to_skip(struct backend *backend, const struct suspect *tested)
{
    uint64_t skipped = 0;
    for (int i = 0; i < NODE_MAX_GPUS; i++) {
        if (suspect_at(backend, i)->failed && suspect_at(backend, i) != tested)
            skipped |= UINT64_C(1) << i;
    }
    return skipped;
}

static struct timeouts tester_timeouts(const struct backend *backend)
{
    return (struct timeouts){backend->timeouts.start_ms * TESTER_TIMEOUT_FACTOR,
                             backend->timeouts.step_ms * TESTER_TIMEOUT_FACTOR};
}

static struct worker *start_worker(struct backend *backend, struct error *err)
{
    return worker_new(backend->base, backend->reaper, backend->host->machine_file, on_report,
                      backend, err);
}

static void schedule_tests(struct backend *backend)
{
    if (!evtimer_pending(backend->tester_timer, NULL))
        timer_set(backend->tester_timer, TESTER_PAUSE_MS);
}

static void start_tester(struct backend *backend, struct suspect *suspect)
{
    if (suspect->tester)
        return;
    if (!reaper_awaits(backend->reaper, suspect->last_pid) &&
        clock_steady_ms() >= suspect->next_test_ms)
        suspect->tester = start_worker(backend, NULL);
    struct probe_request request = {.skipped = cards_to_skip(backend, suspect),
                                    .needs = suspect->needs,
                                    .target = backend->target};
    if (suspect->tester)
        worker_ask(suspect->tester, &request, tester_timeouts(backend));
    else
        schedule_tests(backend);
}

static void stop_tester(struct suspect *suspect)
{
    if (suspect->tester)
        suspect->last_pid = worker_pid(suspect->tester);
    worker_free(TAKE(suspect->tester));
}

static void on_tester_timer(evutil_socket_t fd, short events, void *context)
{
    (void)fd, (void)events;
    struct backend *backend = context;
    for (size_t i = 0; i < ARRAY_LEN(backend->suspects); i++) {
        if (backend->suspects[i].failed)
            start_tester(backend, &backend->suspects[i]);
    }
}

static void mark_failed(struct backend *backend, struct suspect *suspect, enum driver_state state,
                        const char *reason)
{
    suspect->failed = true;
    suspect->failed_ms = suspect->next_test_ms = clock_steady_ms();
    suspect->state = state;
    if (!STAILQ_EMPTY(&backend->tasks))
        suspect->needs = STAILQ_FIRST(&backend->tasks)->request.needs;
    STRING_COPY(suspect->reason, reason);
    schedule_tests(backend);
}

static void start_task(struct backend *backend)
{
    struct task *task = STAILQ_FIRST(&backend->tasks);
    struct suspect *driver = driver_suspect(backend);
    if (!task)
        return;
    if (!backend->reader && !driver->failed && !backend->released) {
        struct error err;
        backend->reader = start_worker(backend, &err);
        backend->renewed_ms = clock_steady_ms();
        if (!backend->reader)
            mark_failed(backend, driver, DRIVER_FAILED, err.text);
    }
    if (!backend->reader) {
        timer_set(backend->answer_timer, 0);
        return;
    }
    struct timeouts timeouts = backend->timeouts;
    if (task->saw_stall)
        timeouts.step_ms = MIN(timeouts.step_ms, HURRIED_STEP_MS);
    task->request.target = backend->target;
    task->request.skipped = cards_to_skip(backend, NULL);
    worker_ask(backend->reader, &task->request, timeouts);
}

/* Adds what only the parent knows. */
static void complete_node(struct backend *backend, struct node *node, uint64_t skipped)
{
    STRING_COPY(node->name, backend->host->name);
    node->simulated = backend->host->machine_file != NULL;
    if (!node->simulated) {
        node->cpu_milli = backend->facts.cpu_milli;
        node->ram_mib = backend->facts.ram_mib;
        node->in_container = backend->facts.in_container;
        STRING_COPY(node->machine_type, backend->facts.machine_type);
    }
    int unserved = node->driver_state == DRIVER_ABSENT ? backend->facts.nvidia_pci_count : 0;
    if (unserved) {
        size_t length = strlen(node->driver_problem);
        snprintf(node->driver_problem + length, sizeof node->driver_problem - length,
                 ", but the PCI bus has %d NVIDIA card%s", unserved, plural(unserved));
    }
    for (int i = 0; (size_t)i < node->gpu_count; i++) {
        if (skipped >> i & 1) {
            node->gpus[i].health = HEALTH_UNHEALTHY;
            node->gpus[i].hangs = suspect_at(backend, i)->state == DRIVER_HUNG;
            STRING_COPY(node->gpus[i].health_reason, suspect_at(backend, i)->reason);
        }
    }
    /* With no driver and no card on the bus, the remembered cards must have been removed. */
    bool removed = node->driver_state == DRIVER_ABSENT && !node->simulated && !unserved &&
                   !backend->last_packed.length;
    merge_previous_scan(node, removed ? NULL : backend->last);
}

/* Takes `node`, and gives a copy of it, or NULL if it is the same as the last. */
static struct node *keep_if_new(struct backend *backend, struct node *node)
{
    struct text packed = {0};
    node_pack(node, &packed);
    bool same = packed.length == backend->last_packed.length &&
                memcmp(packed.data, backend->last_packed.data, packed.length) == 0;
    text_clear(&backend->last_packed);
    backend->last_packed = packed;
    node_free(backend->last);
    backend->last = node;
    return same ? NULL : node_copy(node);
}

static void renew_if_due(struct backend *backend, const struct node *node)
{
    if (backend->released || clock_steady_ms() - backend->renewed_ms < RENEWAL_INTERVAL_MS)
        return;
    for (size_t i = 0; i < node->gpu_count; i++) {
        if (node->gpus[i].health != HEALTH_HEALTHY) {
            backend->renewed_ms = clock_steady_ms();
            start_tester(backend, driver_suspect(backend));
            return;
        }
    }
}

/* Takes `node`. The caller's function comes last, since it may ask for more or free the backend. */
static void finish_task(struct backend *backend, struct node *node, const char *mode_failure)
{
    AUTO_FREE struct task *task = STAILQ_FIRST(&backend->tasks);
    STAILQ_REMOVE_HEAD(&backend->tasks, queue);
    start_task(backend);
    if (task->request.sets_mode) {
        node_free(node);
        task->done(task->request.uuid, task->request.mode, *mode_failure ? mode_failure : NULL,
                   task->context);
        return;
    }
    backend->scan_asked = false;
    complete_node(backend, node, task->request.skipped);
    renew_if_due(backend, node);
    backend->on_scan(keep_if_new(backend, node), backend->context);
}

/* Answers a request without a worker while the driver is released, or marked as failed. */
static void on_answer_timer(evutil_socket_t fd, short events, void *context)
{
    (void)fd, (void)events;
    struct backend *backend = context;
    struct suspect driver = *driver_suspect(backend);
    if (backend->released)
        driver = (struct suspect){
            .failed = true, .state = DRIVER_RELEASED, .reason = "the driver has been released"};
    if (!driver.failed) {
        start_task(backend);
        return;
    }
    struct node *node = node_new("", 0);
    node->driver_state = driver.state;
    node->may_set_modes = geteuid() == 0;
    STRING_COPY(node->driver_problem, driver.reason);
    finish_task(backend, node, driver.reason);
}

static const char *driver_name(const struct backend *backend)
{
    return backend->target.vendor == VENDOR_AMD ? "the AMD driver" : "the NVIDIA driver";
}

static void on_reader_stalled(struct backend *backend, struct task *task,
                              const struct report *report)
{
    struct suspect *suspect = suspect_at(backend, report->step);
    AUTO_FREE char *reason = xasprintf("%s hangs: no answer within %s s",
                                       report->step < 0 ? driver_name(backend) : "the card",
                                       milli_label(report->waited_ms).text);
    mark_failed(backend, suspect, DRIVER_HUNG, reason);
    task->saw_stall = true;

    /* The reader may only be slow, so keep it as the tester. But kill it if it has a mode to set:
     * it must not set the mode after the caller has been told that this failed. */
    stop_tester(suspect);
    suspect->tester = TAKE(backend->reader);
    if (task->request.sets_mode)
        stop_tester(suspect);
    else
        worker_wait(suspect->tester, tester_timeouts(backend));
}

static void on_reader_died(struct backend *backend, struct task *task, const struct report *report)
{
    worker_free(TAKE(backend->reader));
    if (!task)
        return;
    /* One death proves nothing: somebody may have killed it. */
    if (task->saw_death)
        mark_failed(backend, suspect_at(backend, report->step), DRIVER_FAILED,
                    report->step < 0 ? "the probe crashes inside the driver's library"
                                     : "the probe crashes whenever it reads this card");
    task->saw_death = true;
}

static void on_tester_report(struct backend *backend, struct suspect *suspect,
                             struct report *report)
{
    bool answered = report->outcome == OUTCOME_ANSWERED;
    if (answered || suspect_at(backend, report->step) > suspect)
        suspect->failed = false;
    node_free(report->node);

    /* Make the tester the reader: it has started NVML, and has the newest view of the cards. */
    if (answered && !report->answer.needs_restart && !report->answer.outdated &&
        STAILQ_EMPTY(&backend->tasks)) {
        worker_free(backend->reader);
        backend->reader = TAKE(suspect->tester);
    }
    stop_tester(suspect);
    if (!suspect->failed)
        return;
    /* Back off after a crash, which would otherwise repeat twice a second. */
    int64_t now_ms = clock_steady_ms();
    if (report->outcome == OUTCOME_DIED)
        suspect->next_test_ms = now_ms + MIN(now_ms - suspect->failed_ms, LONGEST_CRASH_PAUSE_MS);
    schedule_tests(backend);
}

static void on_report(struct worker *worker, struct report *report, void *context)
{
    struct backend *backend = context;
    for (size_t i = 0; worker != backend->reader && i < ARRAY_LEN(backend->suspects); i++) {
        if (backend->suspects[i].tester == worker) {
            on_tester_report(backend, &backend->suspects[i], report);
            return;
        }
    }
    struct task *task = STAILQ_FIRST(&backend->tasks);
    if (report->outcome == OUTCOME_ANSWERED && report->answer.outdated) {
        /* Only a new process can tell whether the new library works. */
        node_free(report->node);
        worker_free(TAKE(backend->reader));
        start_task(backend);
        return;
    }
    if (report->outcome == OUTCOME_ANSWERED) {
        if (report->answer.needs_restart)
            worker_free(TAKE(backend->reader));
        finish_task(backend, report->node, report->answer.mode_failure);
        return;
    }
    if (report->outcome == OUTCOME_STALLED)
        on_reader_stalled(backend, task, report);
    else
        on_reader_died(backend, task, report);
    start_task(backend);
}

struct backend *backend_new(struct event_base *base, const struct host_identity *host,
                            const struct probe_target *target, int64_t deadline_ms,
                            probe_scan_fn *on_scan, void *context)
{
    struct backend *backend = xcalloc(1, sizeof *backend);
    backend->base = base;
    backend->host = host;
    backend->on_scan = on_scan;
    backend->context = context;
    backend->target = *target;
    if (!host->machine_file && target->vendor == VENDOR_NVIDIA)
        sysfs_read_host("", &backend->facts);
    backend->timeouts.step_ms = deadline_ms;
    backend->timeouts.start_ms = deadline_ms + backend->facts.nvidia_pci_count * START_MS_PER_CARD;
    STAILQ_INIT(&backend->tasks);
    backend->answer_timer = evtimer_new(base, on_answer_timer, backend);
    backend->tester_timer = evtimer_new(base, on_tester_timer, backend);
    backend->reaper = reaper_new(base);
    return backend;
}

void backend_free(struct backend *backend)
{
    if (!backend)
        return;
    for (struct task *task = STAILQ_FIRST(&backend->tasks), *next; task; task = next) {
        next = STAILQ_NEXT(task, queue);
        free(task);
    }
    worker_free(backend->reader);
    for (size_t i = 0; i < ARRAY_LEN(backend->suspects); i++)
        worker_free(backend->suspects[i].tester);
    reaper_free(backend->reaper);
    event_free(backend->answer_timer);
    event_free(backend->tester_timer);
    node_free(backend->last);
    text_clear(&backend->last_packed);
    free(backend);
}

static void add_task(struct backend *backend, const struct task *task)
{
    bool idle = STAILQ_EMPTY(&backend->tasks);
    struct task *copy = xmemdup(task, sizeof *task);
    STAILQ_INSERT_TAIL(&backend->tasks, copy, queue);
    if (idle)
        start_task(backend);
}

void backend_remember(struct backend *backend, const struct node *node)
{
    node_free(backend->last);
    backend->last = node_copy(node);
}

void backend_read(struct backend *backend, struct scan_needs needs)
{
    if (backend->scan_asked)
        return;
    backend->scan_asked = true;
    add_task(backend, &(struct task){.request.needs = needs});
}

void backend_set_released(struct backend *backend, bool released)
{
    if (backend->released == released)
        return;
    backend->released = released;
    if (!released)
        return;
    worker_free(TAKE(backend->reader));
    for (size_t i = 0; i < ARRAY_LEN(backend->suspects); i++) {
        stop_tester(&backend->suspects[i]);
        backend->suspects[i].failed = false;
    }
    start_task(backend);
}

bool backend_has_let_go(const struct backend *backend)
{
    return backend->released && reaper_is_idle(backend->reaper);
}

bool backend_sees_nvidia(const struct backend *backend)
{
    return backend->facts.nvidia_pci_count > 0;
}

void backend_set_mode(struct backend *backend, const char *uuid, enum compute_mode mode,
                      probe_mode_fn *done, void *context)
{
    struct task task = {{.sets_mode = true, .mode = mode}, .done = done, .context = context};
    STRING_COPY(task.request.uuid, uuid);
    add_task(backend, &task);
}
