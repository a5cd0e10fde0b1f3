#include "daemon/host/modes.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "daemon/host/run.h"

#define TOPIC "resting_mode"
#define RETRY_MS 1000
/* For so long after a failure, jobs that need a card's mode changed go elsewhere or are refused. */
#define REFUSAL_MS 60000

struct change {
    char uuid[GPU_UUID_SIZE];
    enum compute_mode resting;
    int claim; /* so that no other manager hands the card out meanwhile; -1 until we have it */
    bool asking;
    enum compute_mode failed_mode;
    int failures;
    int64_t retry_at_ms;
};

struct refusal {
    char uuid[GPU_UUID_SIZE], reason[256];
    int64_t until_ms;
};

struct modes {
    struct change *changes;
    size_t change_count;
    struct refusal *refusals;
    size_t refusal_count;
};

struct modes *modes_new(void)
{
    return xcalloc(1, sizeof(struct modes));
}

void modes_free(struct modes *modes)
{
    if (!modes)
        return;
    for (size_t i = 0; i < modes->change_count; i++)
        fd_close(&modes->changes[i].claim);
    free(modes->changes);
    free(modes->refusals);
    free(modes);
}

bool modes_pending(const struct modes *modes)
{
    return modes->change_count > 0;
}

static struct change *find_change(const struct modes *modes, const char *uuid)
{
    for (size_t i = 0; i < modes->change_count; i++) {
        if (string_equal(modes->changes[i].uuid, uuid))
            return &modes->changes[i];
    }
    return NULL;
}

static struct refusal *find_refusal(struct modes *modes, const char *uuid)
{
    for (size_t i = 0; i < modes->refusal_count; i++) {
        if (string_equal(modes->refusals[i].uuid, uuid))
            return &modes->refusals[i];
    }
    struct refusal *refusal = ARRAY_PUSH(modes->refusals, modes->refusal_count);
    STRING_COPY(refusal->uuid, uuid);
    return refusal;
}

static void add_change(struct daemon *d, const char *uuid, enum compute_mode resting)
{
    struct change *change = ARRAY_PUSH(d->modes->changes, d->modes->change_count);
    *change = (struct change){.resting = resting, .claim = claim_take(d->claims, uuid, NULL)};
    STRING_COPY(change->uuid, uuid);
}

/* A note reads "MODE BOOT". A reboot resets modes, so one from another boot is void. */
static void recover_change(const char *uuid, const char *note, void *context)
{
    struct daemon *d = context;
    AUTO_STRINGS struct strings words = {0};
    strings_split(&words, note, ' ');
    enum compute_mode resting = compute_mode_from_name(words.items[0]);
    if (resting != COMPUTE_MODE_UNKNOWN && words.count == 2 &&
        string_equal(words.items[1], d->boot))
        add_change(d, uuid, resting);
}

int modes_recover(struct daemon *d, struct error *err)
{
    return store_each_note(d->store, TOPIC, recover_change, d, err);
}

/* A card that reports no mode has only the one. */
static enum compute_mode mode_of(const struct gpu *gpu)
{
    return gpu->compute_mode == COMPUTE_MODE_UNKNOWN ? COMPUTE_MODE_DEFAULT : gpu->compute_mode;
}

int modes_prepare(struct daemon *d, const struct grant *grant, enum compute_mode mode,
                  struct error *err)
{
    for (size_t i = 0; mode != COMPUTE_MODE_UNKNOWN && i < grant->gpu_count; i++) {
        const struct gpu *gpu = node_find(d->node, grant->gpus[i].card_uuid, NULL);
        if (mode_of(gpu) == mode || find_change(d->modes, gpu->uuid))
            continue;
        enum compute_mode resting = mode_of(gpu);
        if (resting == COMPUTE_MODE_EXCLUSIVE_THREAD)
            resting = COMPUTE_MODE_EXCLUSIVE_PROCESS; /* no driver sets the old mode any more */
        AUTO_FREE char *note = xasprintf("%s %s", compute_mode_name(resting), d->boot);
        if (store_put_note(d->store, TOPIC, gpu->uuid, note, err) < 0)
            return -1;
        add_change(d, gpu->uuid, resting);
    }
    return 0;
}

/* What the card's holders want, or COMPUTE_MODE_UNKNOWN. A job inside another is the later in the
 * list, and has the last word. */
static enum compute_mode asked_mode(const struct daemon *d, const char *uuid)
{
    enum compute_mode mode = COMPUTE_MODE_UNKNOWN;
    const struct run *run;
    TAILQ_FOREACH (run, &d->runs, link) {
        const struct queue_entry *ticket = &run->job->ticket;
        if (run->phase != RUN_RESTORING && ticket->request->mode &&
            grant_find(&ticket->grant, uuid))
            mode = ticket->request->mode;
    }
    return mode;
}

static enum compute_mode wanted_mode(const struct daemon *d, const struct change *change)
{
    enum compute_mode asked = asked_mode(d, change->uuid);
    return asked ? asked : change->resting;
}

static void on_set(const char *uuid, enum compute_mode mode, const char *failure, void *context)
{
    struct daemon *d = context;
    struct change *change = find_change(d->modes, uuid);
    change->asking = false;
    change->failures = !failure ? 0 : change->failed_mode == mode ? change->failures + 1 : 1;
    change->failed_mode = failure ? mode : COMPUTE_MODE_UNKNOWN;
    change->retry_at_ms =
        failure ? clock_steady_ms() + MIN(change->failures * RETRY_MS, REFUSAL_MS) : 0;
    d->changes++;
    if (failure) {
        struct refusal *refusal = find_refusal(d->modes, uuid);
        STRING_COPY(refusal->reason, failure);
        refusal->until_ms = clock_steady_ms() + REFUSAL_MS;
        log_notice("cannot set %s to %s: %s", uuid, compute_mode_name(mode), failure);
        return;
    }
    const struct gpu *gpu = node_find(d->node, uuid, NULL);
    if (gpu && !d->as_read)
        d->as_read = node_copy(d->node);
    if (gpu)
        d->node->gpus[gpu - d->node->gpus].compute_mode = mode;
}

/* The card, if its mode can be read and set now. */
static const struct gpu *answering_card(const struct daemon *d, const char *uuid)
{
    const struct gpu *gpu = node_find(d->node, uuid, NULL);
    return gpu && (gpu->health == HEALTH_HEALTHY || gpu->set_aside) ? gpu : NULL;
}

/* Returns whether the change is over and done with. */
static bool advance(struct daemon *d, struct change *change)
{
    const struct gpu *gpu = answering_card(d, change->uuid);
    if (change->asking || !gpu)
        return false;
    /* Without the claim, the mode that we see may be another manager's doing. */
    if (change->claim < 0 && (change->claim = claim_take(d->claims, change->uuid, NULL)) < 0)
        return false;
    enum compute_mode wanted = wanted_mode(d, change);
    if (gpu->compute_mode == wanted)
        return !asked_mode(d, change->uuid) &&
               store_put_note(d->store, TOPIC, change->uuid, NULL, NULL) == 0;
    if (change->failed_mode != wanted || clock_steady_ms() >= change->retry_at_ms) {
        change->asking = true;
        probe_set_mode(d->probe, change->uuid, wanted, on_set, d);
    }
    return false;
}

void modes_advance(struct daemon *d)
{
    struct modes *modes = d->modes;
    for (size_t i = modes->change_count; d->node && i-- > 0;) {
        if (!advance(d, &modes->changes[i]))
            continue;
        fd_close(&modes->changes[i].claim);
        modes->changes[i] = modes->changes[--modes->change_count];
        d->changes++;
        daemon_want_reading(d);
    }
}

enum modes_state modes_check(struct daemon *d, const struct job *job, struct error *err)
{
    enum modes_state state = MODES_SETTLED;
    const struct grant *grant = &job->ticket.grant;
    for (size_t i = 0; i < grant->gpu_count; i++) {
        const struct change *change = find_change(d->modes, grant->gpus[i].card_uuid);
        if (!change)
            continue;
        const struct gpu *gpu = d->node ? answering_card(d, change->uuid) : NULL;
        enum compute_mode wanted = wanted_mode(d, change);
        if (d->node && !change->asking && gpu && gpu->compute_mode == wanted)
            continue;
        if (!d->node || change->asking ||
            (gpu && change->claim >= 0 && change->failed_mode != wanted)) {
            state = MODES_PENDING;
            continue;
        }
        error_set(
            err, ERROR_SYSTEM, "cannot set %s to %s: %s", change->uuid, compute_mode_name(wanted),
            change->failures ? find_refusal(d->modes, change->uuid)->reason : "it is out of reach");
        return MODES_FAILED;
    }
    return state;
}

struct node *modes_resting_node(const struct daemon *d, const struct job *parent)
{
    if (!d->modes->change_count)
        return NULL;
    enum compute_mode inherited = COMPUTE_MODE_UNKNOWN;
    for (; parent && !inherited; parent = parent->submission->parent)
        inherited = job_request(parent)->mode;
    struct node *node = node_copy(d->node);
    for (struct gpu *gpu = node->gpus; gpu < node->gpus + node->gpu_count; gpu++) {
        const struct change *change = find_change(d->modes, gpu->uuid);
        if (change)
            gpu->compute_mode = inherited ? inherited : change->resting;
    }
    return node;
}

void modes_mark(const struct daemon *d, struct pool *pool)
{
    const struct modes *modes = d->modes;
    for (size_t i = 0; i < modes->change_count; i++) {
        if (!asked_mode(d, modes->changes[i].uuid))
            pool_withhold(pool, d->node->name, modes->changes[i].uuid,
                          "having its compute mode restored");
    }
    for (size_t i = 0; i < modes->refusal_count; i++) {
        const struct refusal *refusal = &modes->refusals[i];
        if (clock_steady_ms() < refusal->until_ms)
            pool_lock_mode(pool, d->node->name, refusal->uuid, refusal->reason);
    }
}
