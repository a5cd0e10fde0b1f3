#include "node/shares.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/environment.h"
#include "base/log.h"
#include "cap/terms.h"
#include "config/cap_library.h"
#include "inventory/unit.h"
#include "launch/preload.h"
#include "node/foreign_procs.h"
#include "node/local_node.h"

/* The caller frees it. A system daemon's own folders are closed to the job's owner, so there the
 * name is what keeps other users from making the file first. It must not give the token away. */
static char *account_path(const struct local_node *n, const struct node_job *job, size_t place)
{
    return xasprintf("%s/gpulot-cap-%016" PRIx64 "-%zu",
                     n->instance->system ? host_shared_folder() : n->instance->socket_folder,
                     bytes_hash(job->record.token, strlen(job->record.token)), place);
}

static char *find_library(const struct local_node *n, struct error *err)
{
    if (n->instance->system || !strchr(n->instance->socket_folder, ','))
        return cap_library_find(n->instance->system, err);
    error_set(err, ERROR_SYSTEM, "shares.enforce is cap, so GPULOT_RUNTIME_DIR may have no comma");
    return NULL;
}

int shares_admit(const struct local_node *n, struct rpc *rpc, const struct request *request,
                 struct error *err)
{
    const struct shares_config *config = &n->config->shares;
    bool wanted = false;
    for (size_t i = 0; i < request->group_count; i++)
        wanted = wanted || card_needs_share(&request->groups[i].cards);
    if (!wanted)
        return 0;
    bool capped = config->level == SHARE_CAP && node_has_vendor(n->inventory, VENDOR_NVIDIA);
    AUTO_FREE char *library = capped ? find_library(n, err) : NULL;
    if (capped && !library)
        return -1;
    if (capped)
        rpc_notice(rpc, "a share is enforced here (cap): CUDA refuses a job more than that");
    else if (config->level == SHARE_WARN)
        rpc_notice(rpc, "a share is advisory here (warn): a job that takes more is only named");
    else
        rpc_notice(rpc, "a share is enforced here (stop): a job that takes more for %s is ended",
                   duration_label(config->grace_s).text);
    return 0;
}

enum share_level shares_level(const struct local_node *n, const struct grant *grant)
{
    enum share_level level = grant_has_share(grant) ? n->config->shares.level : SHARE_WARN;
    for (size_t i = 0; i < grant->gpu_count; i++) {
        const struct grant_gpu *card = &grant->gpus[i];
        const struct gpu *gpu = gpu_unit_find(n->inventory, card->uuid).gpu;
        if (!card->whole && card->share_mib == UNKNOWN)
            level = SHARE_WARN;
        else if (gpu && gpu->vendor != VENDOR_NVIDIA)
            level = MIN(level, SHARE_STOP);
    }
    return level;
}

/* A job inside another is held to that one's share as well as to its own. */
static void add_caps(const struct local_node *n, const struct node_job *job, struct text *caps)
{
    if (job->parent)
        add_caps(n, job->parent, caps);
    const struct grant *grant = &job->record.grant;
    for (size_t i = 0; job->record.share_level == SHARE_CAP && i < grant->gpu_count; i++) {
        const struct grant_gpu *card = &grant->gpus[i];
        if (card->whole)
            continue;
        AUTO_FREE char *path = account_path(n, job, i);
        text_separate(caps, ",");
        text_addf(caps, "%s:%" PRId64 ":%s", card->uuid, card->share_mib, path);
    }
}

/* MPS takes one figure for all cards, so this is the least; or 100. */
static int compute_percent(const struct node_job *job)
{
    int percent = job->parent ? compute_percent(job->parent) : 100;
    for (size_t i = 0; i < job->record.grant.gpu_count; i++) {
        const struct grant_gpu *card = &job->record.grant.gpus[i];
        if (!card->whole && card->compute_milli)
            percent = MIN(percent, (card->compute_milli + 9) / 10);
    }
    return percent;
}

int shares_add_variables(const struct local_node *n, const struct node_job *job,
                         struct strings *changes, struct error *err)
{
    AUTO_TEXT struct text caps = {0}, percent = {0};
    add_caps(n, job, &caps);
    AUTO_FREE char *library = caps.length ? find_library(n, err) : NULL;
    if (caps.length && !library) {
        /* So that this job fails, and those behind it, which may need no cap, go on. */
        err->kind = ERROR_INVALID;
        return -1;
    }
    if (compute_percent(job) < 100)
        text_addf(&percent, "%d", compute_percent(job));
    environment_add_change(
        changes, "GPULOT_SHARE_ENFORCE",
        grant_has_share(&job->record.grant) ? share_level_name(job->record.share_level) : NULL);
    environment_add_change(changes, CAP_JOB_VARIABLE, caps.data);
    environment_add_change(changes, OWN_PRELOAD_VARIABLE, library);
    environment_add_change(changes, OWN_MPS_VARIABLE, percent.data);
    return 0;
}

/* The cap cannot see what the driver takes for each process's context. A job that allocates just
 * what it was told there is must not be ended for that. */
static int64_t allowance_mib(const struct node_job *job, size_t place)
{
    size_t processes = MAX(job_usage_card(&job->record.usage, place).process_count, 1);
    return job->record.share_level == SHARE_CAP ? (int64_t)processes * DRIVER_SLACK_MIB : 0;
}

static void stop(struct local_node *n, struct node_job *job, size_t place)
{
    const struct grant_gpu *card = &job->record.grant.gpus[place];
    const struct gpu *gpu = gpu_unit_find(n->inventory, card->uuid).gpu;
    AUTO_TEXT struct text reason = {0};
    text_addf(&reason, "it overran its share of %" PRId64 " MiB, with %" PRId64 " MiB on ",
              card->share_mib, job_usage_card(&job->record.usage, place).memory_mib);
    if (gpu && gpu->index != UNKNOWN)
        text_addf(&reason, "GPU %d", gpu->index);
    else
        text_add(&reason, card->uuid);
    log_notice("%s: %s; ending it", job->name, reason.data);
    node_job_stop(job, STOP_OVERRUN, reason.data);
}

void shares_judge(struct local_node *n, struct node_job *job)
{
    const struct grant *grant = &job->record.grant;
    int64_t now_ms = job->record.usage.sampled_ms;
    for (size_t i = 0; job->record.share_level >= SHARE_STOP && i < grant->gpu_count; i++) {
        struct card_use *use = job_usage_open(&job->record.usage, i);
        if (share_overrun_mib(&grant->gpus[i], use->memory_mib) <= allowance_mib(job, i)) {
            use->over_since_ms = 0;
            continue;
        }
        if (!use->over_since_ms)
            use->over_since_ms = now_ms;
        if (now_ms - use->over_since_ms >= n->config->shares.grace_s * 1000 && !job->stop.cause)
            stop(n, job, i);
    }
}

void shares_note_end(const struct local_node *n, const struct node_job *job)
{
    for (size_t i = 0; job->record.share_level == SHARE_CAP && i < job->record.grant.gpu_count;
         i++) {
        AUTO_FREE char *path = account_path(n, job, i);
        unlink(path);
    }
}
