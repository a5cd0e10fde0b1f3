#include "node/drain.h"

#include <string.h>
#include <strings.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "health/fault_log.h"
#include "node/health.h"
#include "node/monitor.h"
#include "node/node_job.h"
#include "node/scan.h"
#include "probe/probe.h"

/* For the probe's process to exit. */
#define RELEASE_WAIT_MS 10000

struct targets {
    bool node;
    bool cards[NODE_MAX_GPUS]; /* by place in the node */
};

/* As --pin reads it: no host has a hundred cards, so more digits than two begin a UUID. */
static bool names_card(const char *word, const struct gpu *gpu)
{
    int64_t index = 0;
    size_t length = strlen(word);
    if (length <= 2 && integer_parse(word, 0, INT32_MAX, &index, NULL) == 0)
        return gpu->index == index;
    const char *untagged = string_starts(gpu->uuid, "GPU-") ? gpu->uuid + strlen("GPU-") : "";
    return length &&
           (!strncasecmp(gpu->uuid, word, length) || !strncasecmp(untagged, word, length));
}

static const struct gpu *find_named_card(const struct node *node, const char *word,
                                         struct error *err)
{
    const struct mig_slice *slice = NULL;
    const struct gpu *exact = node_find(node, word, &slice), *found = exact;
    if (slice) {
        error_set(err, ERROR_INVALID, "%s is a slice; name its card, %s", word, exact->uuid);
        return NULL;
    }
    for (const struct gpu *gpu = node->gpus; !exact && gpu < node->gpus + node->gpu_count; gpu++) {
        if (!names_card(word, gpu))
            continue;
        if (found) {
            error_set(err, ERROR_INVALID, "'%.100s' is ambiguous: it begins both %s and %s", word,
                      found->uuid, gpu->uuid);
            return NULL;
        }
        found = gpu;
    }
    if (!found)
        error_set(err, ERROR_NOT_FOUND,
                  "'%.100s' names neither this node, %s, nor any of its cards", word, node->name);
    else if (!*found->uuid)
        error_set(err, ERROR_REFUSED, "GPU %d has never told its UUID: %s", found->index,
                  found->health_reason);
    return found && *found->uuid ? found : NULL;
}

static int read_targets(const struct node *node, const struct rpc *rpc, const char *deed,
                        struct targets *targets, struct error *err)
{
    if (!rpc->caller.is_admin)
        return error_set(err, ERROR_DENIED, "only an administrator may %s a card or a node", deed);
    AUTO_STRINGS struct strings words = {0};
    if (!json_to_strings(json_object_get(rpc->request.body, "targets"), &words))
        return error_set(err, ERROR_INVALID, "\"targets\" must be a list of strings");
    *targets = (struct targets){.node = words.count == 0};
    for (size_t i = 0; i < words.count; i++) {
        if (string_equal(words.items[i], node->name)) {
            targets->node = true;
            continue;
        }
        const char *word = words.items[i];
        size_t length = strlen(node->name);
        bool qualified = string_starts(word, node->name) && word[length] == ':';
        const struct gpu *gpu = find_named_card(node, qualified ? word + length + 1 : word, err);
        if (!gpu)
            return -1;
        targets->cards[gpu - node->gpus] = true;
    }
    return 0;
}

static void tell_of_running_jobs(const struct local_node *n, struct rpc *rpc,
                                 const struct targets *targets)
{
    int64_t count = 0;
    NODE_EACH_OUTER_JOB (job, n) {
        bool affected = targets->node;
        for (size_t j = 0; j < n->inventory->gpu_count && !affected; j++)
            affected =
                targets->cards[j] && grant_find(&job->record.grant, n->inventory->gpus[j].uuid);
        count += affected;
    }
    if (count)
        rpc_notice(rpc, "%lld running job%s will be left to finish", (long long)count,
                   plural(count));
    if (rpc_flag(rpc, "release") && !TAILQ_EMPTY(&n->jobs))
        rpc_notice(rpc, "running jobs hold the driver themselves; their cards are not watched "
                        "until 'gpulot resume'");
}

/* The reply waits, so that the caller's next command can reset a card. */
static int await_release(struct local_node *n, struct rpc *rpc, struct error *err)
{
    if (!n->health->faults.released)
        return error_set(err, ERROR_BUSY, "it was resumed before it had let go of the driver");
    if (n->scans_done >= (int64_t)rpc->cursor && probe_has_let_go(n->probe))
        return json_object_set_new(rpc->reply.body, "released", json_true());
    if (clock_steady_ms() - rpc->began_ms > RELEASE_WAIT_MS)
        return error_set(
            err, ERROR_BUSY,
            "it is drained, but its probe is stuck in the driver; only a reboot may free that");
    monitor_poll_soon(n);
    return RPC_AGAIN;
}

int handle_drain(struct local_node *n, struct rpc *rpc, struct error *err)
{
    if (rpc->cursor)
        return await_release(n, rpc, err);
    struct targets targets = {0};
    if (read_targets(n->inventory, rpc, "drain", &targets, err) < 0)
        return -1;
    AUTO_FREE char *given = json_get_bytes(rpc->request.body, "reason");
    AUTO_FREE char *reason = drain_reason(given, node_user_name(n, rpc->caller.uid).text, err);
    if (!reason)
        return -1;

    AUTO_FAULT_LOG struct fault_log changed;
    fault_log_copy(&changed, &n->health->faults);
    if (targets.node)
        fault_log_drain(&changed, NULL, reason);
    for (size_t i = 0; i < n->inventory->gpu_count; i++) {
        if (targets.cards[i])
            fault_log_drain(&changed, n->inventory->gpus[i].uuid, reason);
    }
    changed.released |= rpc_flag(rpc, "release");
    if (node_health_adopt(n, &changed, err) < 0)
        return error_wrap(err, "nothing was drained");
    tell_of_running_jobs(n, rpc, &targets);
    if (!rpc_flag(rpc, "release"))
        return 0;
    probe_set_released(n->probe, true);
    rpc->cursor = (size_t)node_want_scan(n);
    rpc->began_ms = clock_steady_ms();
    return RPC_AGAIN;
}

static int resume(struct local_node *n, const struct targets *targets, struct error *err)
{
    AUTO_FAULT_LOG struct fault_log changed;
    fault_log_copy(&changed, &n->health->faults);
    if (targets->node)
        fault_log_resume(&changed, NULL);
    for (size_t i = 0; i < n->inventory->gpu_count; i++) {
        if (targets->cards[i])
            fault_log_resume(&changed, n->inventory->gpus[i].uuid);
    }
    return node_health_adopt(n, &changed, err) < 0 ? error_wrap(err, "nothing was resumed") : 0;
}

static void tell_of_cards_still_out(const struct local_node *n, struct rpc *rpc,
                                    const struct targets *targets)
{
    for (size_t i = 0; i < n->inventory->gpu_count; i++) {
        const struct gpu *gpu = &n->inventory->gpus[i];
        if (gpu->health != HEALTH_HEALTHY && (targets->node || targets->cards[i]))
            rpc_notice(rpc, "%s is still %s%s: %s", *gpu->uuid ? gpu->uuid : "a card",
                       health_name(gpu->health),
                       gpu->health == HEALTH_DRAINED && node_health_node_drain(n) ? " with its node"
                                                                                  : "",
                       gpu->health_reason);
    }
}

int handle_resume(struct local_node *n, struct rpc *rpc, struct error *err)
{
    /* The cursor is the first scan after the driver was taken up again. */
    if (n->scans_done < (int64_t)rpc->cursor)
        return RPC_AGAIN;
    struct targets targets = {0};
    if (read_targets(n->inventory, rpc, "resume", &targets, err) < 0)
        return -1;
    bool was_released = n->health->faults.released;
    if (!rpc->cursor && resume(n, &targets, err) < 0)
        return -1;
    if (was_released && !n->health->faults.released) {
        rpc->cursor = (size_t)node_want_scan(n);
        return RPC_AGAIN;
    }
    tell_of_cards_still_out(n, rpc, &targets);
    return 0;
}
