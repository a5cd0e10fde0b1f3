#include "node/modes.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "claim/claim.h"
#include "node/health.h"
#include "node/local_node.h"
#include "node/scan.h"
#include "probe/probe.h"
#include "rpc/server.h"
#include "state/boot_notes.h"

#define NAMESPACE "resting_mode"
#define NOTE_PREFIX "mode."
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

static void add_change(struct local_node *n, const char *uuid, enum compute_mode resting)
{
    struct change *change = ARRAY_PUSH(n->modes->changes, n->modes->change_count);
    *change = (struct change){.resting = resting, .claim = claim_take(n->claims, uuid, NULL)};
    STRING_COPY(change->uuid, uuid);
}

/* The stored value is "MODE BOOT". A reboot resets modes, so one from another boot is void. */
static void recover_change(const char *uuid, const char *stored, void *context)
{
    struct local_node *n = context;
    AUTO_STRINGS struct strings words = {0};
    strings_split(&words, stored, ' ');
    enum compute_mode resting = compute_mode_from_name(words.items[0]);
    if (resting != COMPUTE_MODE_UNKNOWN && words.count == 2 &&
        string_equal(words.items[1], n->boot) && !find_change(n->modes, uuid))
        add_change(n, uuid, resting);
}

int modes_recover(struct local_node *n, struct error *err)
{
    boot_notes_each(n->instance, NOTE_PREFIX, recover_change, n);
    return store_kv_each(n->store, NAMESPACE, recover_change, n, err);
}

/* A boot note has it too, so that the card is put back even if the store is lost. */
static int store_resting(const struct local_node *n, const char *uuid, const char *stored,
                         struct error *err)
{
    if (store_kv_put(n->store, NAMESPACE, uuid, stored, err) < 0)
        return -1;
    AUTO_FREE char *name = xasprintf(NOTE_PREFIX "%s", uuid);
    boot_note_put(n->instance, name, stored);
    return 0;
}

/* A card that reports no mode has only the one. */
static enum compute_mode mode_of(const struct gpu *gpu)
{
    return gpu->compute_mode == COMPUTE_MODE_UNKNOWN ? COMPUTE_MODE_DEFAULT : gpu->compute_mode;
}

int modes_prepare(struct local_node *n, const struct grant *grant, enum compute_mode mode,
                  struct error *err)
{
    for (size_t i = 0; mode != COMPUTE_MODE_UNKNOWN && i < grant->gpu_count; i++) {
        const struct gpu *gpu = node_find(n->inventory, grant->gpus[i].card_uuid, NULL);
        if (mode_of(gpu) == mode || find_change(n->modes, gpu->uuid))
            continue;
        enum compute_mode resting = mode_of(gpu);
        if (resting == COMPUTE_MODE_EXCLUSIVE_THREAD)
            resting = COMPUTE_MODE_EXCLUSIVE_PROCESS; /* no driver sets the old mode any more */
        AUTO_FREE char *stored = xasprintf("%s %s", compute_mode_name(resting), n->boot);
        if (store_resting(n, gpu->uuid, stored, err) < 0)
            return -1;
        add_change(n, gpu->uuid, resting);
    }
    return 0;
}

/* What the card's holders want, or COMPUTE_MODE_UNKNOWN. A job inside another is the later in the
 * list, and has the last word. */
static enum compute_mode asked_mode(const struct local_node *n, const char *uuid)
{
    enum compute_mode mode = COMPUTE_MODE_UNKNOWN;
    const struct node_job *job;
    TAILQ_FOREACH (job, &n->jobs, link) {
        if (job->phase != PHASE_RESTORING && job->request->mode &&
            grant_find(&job->record.grant, uuid))
            mode = job->request->mode;
    }
    return mode;
}

static enum compute_mode wanted_mode(const struct local_node *n, const struct change *change)
{
    enum compute_mode asked = asked_mode(n, change->uuid);
    return asked ? asked : change->resting;
}

static void on_set(const char *uuid, enum compute_mode mode, const char *failure, void *context)
{
    struct local_node *n = context;
    struct change *change = find_change(n->modes, uuid);
    change->asking = false;
    change->failures = !failure ? 0 : change->failed_mode == mode ? change->failures + 1 : 1;
    change->failed_mode = failure ? mode : COMPUTE_MODE_UNKNOWN;
    change->retry_at_ms =
        failure ? clock_steady_ms() + MIN(change->failures * RETRY_MS, REFUSAL_MS) : 0;
    rpc_server_wake(n->server);
    if (failure) {
        struct refusal *refusal = find_refusal(n->modes, uuid);
        STRING_COPY(refusal->reason, failure);
        refusal->until_ms = clock_steady_ms() + REFUSAL_MS;
        log_notice("cannot set %s to %s: %s", uuid, compute_mode_name(mode), failure);
        return;
    }
    const struct gpu *gpu = node_find(n->inventory, uuid, NULL);
    if (gpu && !n->as_scanned)
        n->as_scanned = node_copy(n->inventory);
    if (gpu)
        n->inventory->gpus[gpu - n->inventory->gpus].compute_mode = mode;
}

/* The card, if its mode can be read and set now. */
static const struct gpu *answering_card(const struct local_node *n, const char *uuid)
{
    const struct gpu *gpu = node_find(n->inventory, uuid, NULL);
    return gpu && gpu_answers(gpu) && !n->health->faults.released ? gpu : NULL;
}

/* Whether a job has the card, and has yet to learn that no outside process has taken it. */
static bool awaits_check(const struct local_node *n, const char *uuid)
{
    NODE_EACH_OUTER_JOB (job, n) {
        if (job->phase == PHASE_STARTING && job->listed_at_scan &&
            grant_find(&job->record.grant, uuid))
            return true;
    }
    return false;
}

/* Returns whether the change is over and done with. */
static bool advance(struct local_node *n, struct change *change)
{
    const struct gpu *gpu = answering_card(n, change->uuid);
    if (change->asking || !gpu)
        return false;
    /* Without the claim, the mode that we see may be another manager's doing. */
    if (change->claim < 0 && (change->claim = claim_take(n->claims, change->uuid, NULL)) < 0)
        return false;
    enum compute_mode wanted = wanted_mode(n, change);
    if (gpu->compute_mode == wanted)
        return !asked_mode(n, change->uuid) && store_resting(n, change->uuid, NULL, NULL) == 0;
    if (!awaits_check(n, change->uuid) &&
        (change->failed_mode != wanted || clock_steady_ms() >= change->retry_at_ms)) {
        change->asking = true;
        probe_set_mode(n->probe, change->uuid, wanted, on_set, n);
    }
    return false;
}

void modes_advance(struct local_node *n)
{
    struct modes *modes = n->modes;
    for (size_t i = modes->change_count; n->inventory && i-- > 0;) {
        if (!advance(n, &modes->changes[i]))
            continue;
        fd_close(&modes->changes[i].claim);
        modes->changes[i] = modes->changes[--modes->change_count];
        rpc_server_wake(n->server);
        node_want_scan(n);
    }
}

enum modes_state modes_check(struct local_node *n, const struct node_job *job, struct error *err)
{
    enum modes_state state = MODES_SETTLED;
    const struct grant *grant = &job->record.grant;
    for (size_t i = 0; i < grant->gpu_count; i++) {
        const struct change *change = find_change(n->modes, grant->gpus[i].card_uuid);
        if (!change)
            continue;
        const struct gpu *gpu = n->inventory ? answering_card(n, change->uuid) : NULL;
        enum compute_mode wanted = wanted_mode(n, change);
        if (n->inventory && !change->asking && gpu && gpu->compute_mode == wanted)
            continue;
        if (!n->inventory || change->asking ||
            (gpu && change->claim >= 0 && change->failed_mode != wanted)) {
            state = MODES_PENDING;
            continue;
        }
        error_set(
            err, ERROR_SYSTEM, "cannot set %s to %s: %s", change->uuid, compute_mode_name(wanted),
            change->failures ? find_refusal(n->modes, change->uuid)->reason : "it is out of reach");
        return MODES_FAILED;
    }
    return state;
}

struct node *modes_resting_node(const struct local_node *n, const struct node_job *parent)
{
    if (!n->modes->change_count)
        return NULL;
    enum compute_mode inherited = COMPUTE_MODE_UNKNOWN;
    for (; parent && !inherited; parent = parent->parent)
        inherited = parent->request->mode;
    struct node *node = node_copy(n->inventory);
    for (struct gpu *gpu = node->gpus; gpu < node->gpus + node->gpu_count; gpu++) {
        const struct change *change = find_change(n->modes, gpu->uuid);
        if (change)
            gpu->compute_mode = inherited ? inherited : change->resting;
    }
    return node;
}

void modes_mark(const struct local_node *n, struct pool *pool)
{
    const struct modes *modes = n->modes;
    for (size_t i = 0; i < modes->change_count; i++) {
        if (!asked_mode(n, modes->changes[i].uuid))
            pool_withhold_for(pool, n->inventory->name, modes->changes[i].uuid,
                              "having its compute mode restored",
                              modes->changes[i].failures ? WITHHELD_INDEFINITELY
                                                         : WITHHELD_BRIEFLY);
    }
    for (size_t i = 0; i < modes->refusal_count; i++) {
        const struct refusal *refusal = &modes->refusals[i];
        if (clock_steady_ms() < refusal->until_ms)
            pool_lock_mode(pool, n->inventory->name, refusal->uuid, refusal->reason);
    }
}
