/* One worker, the reader, carries out the orders in turn. When it stalls or dies, the card that it
 * was on, or else the driver, becomes a suspect, and a new reader does the order again without it.
 * Each suspect is tried by a worker of its own, a scout, and is cleared when that gets past it. */
#include "probe/probe.h"

#include <stdio.h>
#include <sys/queue.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "probe/history.h"
#include "probe/sysfs.h"
#include "probe/timer.h"
#include "probe/worker.h"

/* Without persistence mode, NVML wakes every card as it starts. */
#define START_MS_PER_CARD 3000

/* For each further card once one has stalled, so that many hung cards do not add up to minutes. */
#define HURRIED_STEP_MS 1000

#define SCOUT_PAUSE_MS 500
#define LONGEST_CRASH_PAUSE_MS 30000
#define SCOUT_PATIENCE 2 /* times the reader's */

/* NVML sees a card that was reset, or newly permitted, only when it starts afresh. */
#define RENEWAL_INTERVAL_MS 60000

struct task {
    struct order order;
    probe_mode_fn *done;
    void *context;
    bool saw_stall, saw_death;
    STAILQ_ENTRY(task) queue;
};

struct suspect {
    bool accused;
    enum driver_state state; /* if it is the driver */
    char reason[160];
    int64_t accused_ms, next_trial_ms; /* by clock_steady_ms */
    struct worker *scout;
    pid_t last_pid; /* no scout starts while this one is stuck in the kernel */
};

struct probe {
    struct event_base *base;
    const struct host_identity *host;
    struct host_facts facts; /* of a real host */
    struct patience patience;
    probe_reading_fn *on_reading;
    void *context;

    STAILQ_HEAD(, task) tasks; /* the first is under way */
    bool reading_asked, metered, metered_once;
    struct worker *reader;
    int64_t renewed_ms;
    struct suspect suspects[1 + NODE_MAX_GPUS]; /* the driver, then each card */
    struct event *answer_timer, *scout_timer;
    struct reaper *reaper;

    struct node *last;
    struct text last_packed;
};

static void on_report(struct worker *worker, struct report *report, void *context);

static struct suspect *suspect_at(struct probe *probe, int step)
{
    return &probe->suspects[step < 0 || step >= NODE_MAX_GPUS ? 0 : 1 + step];
}

static struct suspect *driver_suspect(struct probe *probe)
{
    return suspect_at(probe, STEP_DRIVER);
}

/* The cards that are accused, but for the one that is being tried. */
static uint64_t cards_to_skip(struct probe *probe, const struct suspect *on_trial)
{
    uint64_t skipped = 0;
    for (int i = 0; i < NODE_MAX_GPUS; i++) {
        if (suspect_at(probe, i)->accused && suspect_at(probe, i) != on_trial)
            skipped |= UINT64_C(1) << i;
    }
    return skipped;
}

static struct patience scout_patience(const struct probe *probe)
{
    return (struct patience){probe->patience.start_ms * SCOUT_PATIENCE,
                             probe->patience.step_ms * SCOUT_PATIENCE};
}

static struct worker *start_worker(struct probe *probe, struct error *err)
{
    return worker_new(probe->base, probe->reaper, probe->host->machine_file, on_report, probe, err);
}

static void plan_scouting(struct probe *probe)
{
    if (!evtimer_pending(probe->scout_timer, NULL))
        timer_set(probe->scout_timer, SCOUT_PAUSE_MS);
}

static void send_scout(struct probe *probe, struct suspect *suspect)
{
    if (suspect->scout)
        return;
    if (!reaper_awaits(probe->reaper, suspect->last_pid) &&
        clock_steady_ms() >= suspect->next_trial_ms)
        suspect->scout = start_worker(probe, NULL);
    struct order order = {.skipped = cards_to_skip(probe, suspect), .metered = probe->metered};
    if (suspect->scout)
        worker_ask(suspect->scout, &order, scout_patience(probe));
    else
        plan_scouting(probe);
}

static void dismiss_scout(struct suspect *suspect)
{
    if (suspect->scout)
        suspect->last_pid = worker_pid(suspect->scout);
    worker_free(TAKE(suspect->scout));
}

static void on_scout_timer(evutil_socket_t fd, short events, void *context)
{
    (void)fd, (void)events;
    struct probe *probe = context;
    for (size_t i = 0; i < ARRAY_LEN(probe->suspects); i++) {
        if (probe->suspects[i].accused)
            send_scout(probe, &probe->suspects[i]);
    }
}

static void accuse(struct probe *probe, struct suspect *suspect, enum driver_state state,
                   const char *reason)
{
    suspect->accused = true;
    suspect->accused_ms = suspect->next_trial_ms = clock_steady_ms();
    suspect->state = state;
    STRING_COPY(suspect->reason, reason);
    plan_scouting(probe);
}

static void start_task(struct probe *probe)
{
    struct task *task = STAILQ_FIRST(&probe->tasks);
    struct suspect *driver = driver_suspect(probe);
    if (!task)
        return;
    if (!probe->reader && !driver->accused) {
        struct error err;
        probe->reader = start_worker(probe, &err);
        probe->renewed_ms = clock_steady_ms();
        if (!probe->reader)
            accuse(probe, driver, DRIVER_FAILED, err.text);
    }
    if (!probe->reader) {
        timer_set(probe->answer_timer, 0);
        return;
    }
    struct patience patience = probe->patience;
    if (task->saw_stall)
        patience.step_ms = MIN(patience.step_ms, HURRIED_STEP_MS);
    task->order.skipped = cards_to_skip(probe, NULL);
    worker_ask(probe->reader, &task->order, patience);
}

/* Adds what only the parent knows. */
static void complete_node(struct probe *probe, struct node *node, uint64_t skipped)
{
    STRING_COPY(node->name, probe->host->name);
    node->simulated = probe->host->machine_file != NULL;
    if (!node->simulated) {
        node->cpu_milli = probe->facts.cpu_milli;
        node->ram_mib = probe->facts.ram_mib;
        STRING_COPY(node->machine_type, probe->facts.machine_type);
    }
    int unserved = node->driver_state == DRIVER_ABSENT ? probe->facts.nvidia_pci_count : 0;
    if (unserved) {
        size_t length = strlen(node->driver_problem);
        snprintf(node->driver_problem + length, sizeof node->driver_problem - length,
                 ", but the PCI bus has %d NVIDIA card%s", unserved, plural(unserved));
    }
    for (int i = 0; (size_t)i < node->gpu_count; i++) {
        if (skipped >> i & 1) {
            node->gpus[i].health = HEALTH_UNHEALTHY;
            STRING_COPY(node->gpus[i].health_reason, suspect_at(probe, i)->reason);
        }
    }
    /* With neither a driver nor a card on the bus, those of an earlier process have been removed.
     */
    bool removed = node->driver_state == DRIVER_ABSENT && !node->simulated && !unserved &&
                   !probe->last_packed.length;
    history_apply(node, removed ? NULL : probe->last);
}

/* Takes `node`, and gives a copy of it, or NULL if it is the same as the last. */
static struct node *keep_if_new(struct probe *probe, struct node *node)
{
    struct text packed = {0};
    node_pack(node, &packed);
    bool same = packed.length == probe->last_packed.length &&
                memcmp(packed.data, probe->last_packed.data, packed.length) == 0;
    text_clear(&probe->last_packed);
    probe->last_packed = packed;
    node_free(probe->last);
    probe->last = node;
    return same ? NULL : node_copy(node);
}

static void renew_if_due(struct probe *probe, const struct node *node)
{
    if (clock_steady_ms() - probe->renewed_ms < RENEWAL_INTERVAL_MS)
        return;
    for (size_t i = 0; i < node->gpu_count; i++) {
        if (node->gpus[i].health != HEALTH_HEALTHY) {
            probe->renewed_ms = clock_steady_ms();
            send_scout(probe, driver_suspect(probe));
            return;
        }
    }
}

/* Takes `node`. The caller's function comes last, since it may ask for more or free the probe. */
static void finish_task(struct probe *probe, struct node *node, const char *mode_failure)
{
    AUTO_FREE struct task *task = STAILQ_FIRST(&probe->tasks);
    STAILQ_REMOVE_HEAD(&probe->tasks, queue);
    start_task(probe);
    if (task->order.sets_mode) {
        node_free(node);
        task->done(task->order.uuid, task->order.mode, *mode_failure ? mode_failure : NULL,
                   task->context);
        return;
    }
    probe->reading_asked = false;
    complete_node(probe, node, task->order.skipped);
    renew_if_due(probe, node);
    probe->on_reading(keep_if_new(probe, node), probe->context);
}

/* Answers for a driver that is accused, which takes no worker. */
static void on_answer_timer(evutil_socket_t fd, short events, void *context)
{
    (void)fd, (void)events;
    struct probe *probe = context;
    struct suspect driver = *driver_suspect(probe);
    if (!driver.accused) {
        start_task(probe);
        return;
    }
    struct node *node = node_new("", 0);
    node->driver_state = driver.state;
    node->may_set_modes = geteuid() == 0;
    STRING_COPY(node->driver_problem, driver.reason);
    finish_task(probe, node, driver.reason);
}

static void on_reader_stalled(struct probe *probe, struct task *task, const struct report *report)
{
    struct suspect *suspect = suspect_at(probe, report->step);
    AUTO_FREE char *reason = xasprintf("%s hangs: no answer within %s s",
                                       report->step < 0 ? "the NVIDIA driver" : "the card",
                                       milli_label(report->waited_ms).text);
    accuse(probe, suspect, DRIVER_HUNG, reason);
    task->saw_stall = true;

    /* The reader may only be slow, so it stays on as the scout. But if it has a mode to set, it
     * must not do so after its caller has been told that it could not. */
    dismiss_scout(suspect);
    suspect->scout = TAKE(probe->reader);
    if (task->order.sets_mode)
        dismiss_scout(suspect);
    else
        worker_wait(suspect->scout, scout_patience(probe));
}

static void on_reader_died(struct probe *probe, struct task *task, const struct report *report)
{
    worker_free(TAKE(probe->reader));
    if (!task)
        return;
    /* One death proves nothing: somebody may have killed it. */
    if (task->saw_death)
        accuse(probe, suspect_at(probe, report->step), DRIVER_FAILED,
               report->step < 0 ? "the probe crashes inside NVIDIA's library"
                                : "the probe crashes whenever it reads this card");
    task->saw_death = true;
}

static void on_scout_report(struct probe *probe, struct suspect *suspect, struct report *report)
{
    bool answered = report->outcome == OUTCOME_ANSWERED;
    if (answered || suspect_at(probe, report->step) > suspect)
        suspect->accused = false;
    node_free(report->node);

    /* It has paid for NVML's start, and has the newest view of the cards. */
    if (answered && !report->answer.spent && STAILQ_EMPTY(&probe->tasks)) {
        worker_free(probe->reader);
        probe->reader = TAKE(suspect->scout);
    }
    dismiss_scout(suspect);
    if (!suspect->accused)
        return;
    /* A hang paces its own trials. A crash would repeat twice a second for ever. */
    int64_t now_ms = clock_steady_ms();
    if (report->outcome == OUTCOME_DIED)
        suspect->next_trial_ms = now_ms + MIN(now_ms - suspect->accused_ms, LONGEST_CRASH_PAUSE_MS);
    plan_scouting(probe);
}

static void on_report(struct worker *worker, struct report *report, void *context)
{
    struct probe *probe = context;
    for (size_t i = 0; worker != probe->reader && i < ARRAY_LEN(probe->suspects); i++) {
        if (probe->suspects[i].scout == worker) {
            on_scout_report(probe, &probe->suspects[i], report);
            return;
        }
    }
    struct task *task = STAILQ_FIRST(&probe->tasks);
    if (report->outcome == OUTCOME_ANSWERED) {
        if (report->answer.spent)
            worker_free(TAKE(probe->reader));
        finish_task(probe, report->node, report->answer.mode_failure);
        return;
    }
    if (report->outcome == OUTCOME_STALLED)
        on_reader_stalled(probe, task, report);
    else
        on_reader_died(probe, task, report);
    start_task(probe);
}

struct probe *probe_new(struct event_base *base, const struct host_identity *host,
                        int64_t deadline_ms, probe_reading_fn *on_reading, void *context)
{
    struct probe *probe = xcalloc(1, sizeof *probe);
    probe->base = base;
    probe->host = host;
    probe->on_reading = on_reading;
    probe->context = context;
    if (!host->machine_file)
        sysfs_read_host("", &probe->facts);
    probe->patience.step_ms = deadline_ms;
    probe->patience.start_ms = deadline_ms + probe->facts.nvidia_pci_count * START_MS_PER_CARD;
    STAILQ_INIT(&probe->tasks);
    probe->answer_timer = evtimer_new(base, on_answer_timer, probe);
    probe->scout_timer = evtimer_new(base, on_scout_timer, probe);
    probe->reaper = reaper_new(base);
    return probe;
}

void probe_free(struct probe *probe)
{
    if (!probe)
        return;
    for (struct task *task = STAILQ_FIRST(&probe->tasks), *next; task; task = next) {
        next = STAILQ_NEXT(task, queue);
        free(task);
    }
    worker_free(probe->reader);
    for (size_t i = 0; i < ARRAY_LEN(probe->suspects); i++)
        worker_free(probe->suspects[i].scout);
    reaper_free(probe->reaper);
    event_free(probe->answer_timer);
    event_free(probe->scout_timer);
    node_free(probe->last);
    text_clear(&probe->last_packed);
    free(probe);
}

static void add_task(struct probe *probe, const struct task *task)
{
    bool idle = STAILQ_EMPTY(&probe->tasks);
    struct task *copy = xmemdup(task, sizeof *task);
    STAILQ_INSERT_TAIL(&probe->tasks, copy, queue);
    if (idle)
        start_task(probe);
}

void probe_remember(struct probe *probe, const struct node *node)
{
    node_free(probe->last);
    probe->last = node_copy(node);
}

void probe_read(struct probe *probe)
{
    if (probe->reading_asked)
        return;
    probe->reading_asked = true;
    add_task(probe, &(struct task){.order.metered = probe->metered || probe->metered_once});
    probe->metered_once = false;
}

void probe_ask_for_meters(struct probe *probe)
{
    probe->metered = true;
}

void probe_meter_once(struct probe *probe)
{
    probe->metered_once = true;
}

void probe_set_mode(struct probe *probe, const char *uuid, enum compute_mode mode,
                    probe_mode_fn *done, void *context)
{
    struct task task = {{.sets_mode = true, .mode = mode}, .done = done, .context = context};
    STRING_COPY(task.order.uuid, uuid);
    add_task(probe, &task);
}
