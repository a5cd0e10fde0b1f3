#include "daemon/host/shares.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/log.h"
#include "cap/terms.h"
#include "config/cap_library.h"
#include "daemon/host/occupancy.h"
#include "daemon/host/outsiders.h"
#include "launch/preload.h"

static bool has_share(const struct grant *grant)
{
    for (size_t i = 0; i < grant->gpu_count; i++) {
        if (!grant->gpus[i].whole)
            return true;
    }
    return false;
}

/* The caller frees it. A system daemon's own folders are closed to the job's owner, so there the
 * name is what keeps other users from making the file first. It must not give the token away. */
static char *account_path(const struct daemon *d, const struct run *run, size_t place)
{
    return xasprintf("%s/gpulot-cap-%016" PRIx64 "-%zu",
                     d->instance.system ? host_shared_folder() : d->instance.socket_folder,
                     bytes_hash(run->token, strlen(run->token)), place);
}

static char *find_library(const struct daemon *d, struct error *err)
{
    if (d->instance.system || !strchr(d->instance.socket_folder, ','))
        return cap_library_find(d->instance.system, err);
    error_set(err, ERROR_SYSTEM, "shares.enforce is cap, so GPULOT_RUNTIME_DIR may have no comma");
    return NULL;
}

int shares_admit(struct call *call, const struct request *request, struct error *err)
{
    const struct daemon *d = call->daemon;
    const struct shares_config *config = &d->config->shares;
    bool wanted = false;
    for (size_t i = 0; i < request->group_count; i++)
        wanted = wanted || card_needs_share(&request->groups[i].cards);
    if (!wanted)
        return 0;
    bool capped = config->level == SHARE_CAP && node_has_vendor(d->node, VENDOR_NVIDIA);
    AUTO_FREE char *library = capped ? find_library(d, err) : NULL;
    if (capped && !library)
        return -1;
    if (capped)
        call_notice(call, "a share is enforced here (cap): CUDA refuses a job more than that");
    else if (config->level == SHARE_WARN)
        call_notice(call, "a share is advisory here (warn): a job that takes more is only named");
    else
        call_notice(call, "a share is enforced here (stop): a job that takes more for %s is ended",
                    duration_label(config->grace_s).text);
    return 0;
}

enum share_level shares_level(const struct daemon *d, const struct grant *grant)
{
    enum share_level level = has_share(grant) ? d->config->shares.level : SHARE_WARN;
    for (size_t i = 0; i < grant->gpu_count; i++) {
        const struct grant_gpu *part = &grant->gpus[i];
        const struct gpu *gpu = unit_find(d->node, part->uuid).gpu;
        if (!part->whole && part->share_mib == UNKNOWN)
            level = SHARE_WARN;
        else if (gpu && gpu->vendor != VENDOR_NVIDIA)
            level = MIN(level, SHARE_STOP);
    }
    return level;
}

/* A job inside another is held to that one's share as well as to its own. */
static void add_terms(const struct daemon *d, const struct job *job, struct text *terms)
{
    if (job->submission->parent)
        add_terms(d, job->submission->parent, terms);
    const struct grant *grant = &job->ticket.grant;
    for (size_t i = 0; job->run->share_level == SHARE_CAP && i < grant->gpu_count; i++) {
        const struct grant_gpu *part = &grant->gpus[i];
        if (part->whole)
            continue;
        AUTO_FREE char *path = account_path(d, job->run, i);
        text_separate(terms, ",");
        text_addf(terms, "%s:%" PRId64 ":%s", part->uuid, part->share_mib, path);
    }
}

/* MPS takes one figure for all cards, so this is the least; or 100. */
static int compute_percent(const struct job *job)
{
    int percent = job->submission->parent ? compute_percent(job->submission->parent) : 100;
    for (size_t i = 0; i < job->ticket.grant.gpu_count; i++) {
        const struct grant_gpu *part = &job->ticket.grant.gpus[i];
        if (!part->whole && part->compute_milli)
            percent = MIN(percent, (part->compute_milli + 9) / 10);
    }
    return percent;
}

/* A NULL `value` removes the variable. */
static void set_variable(json_t *order, const char *name, const char *value)
{
    AUTO_FREE char *change = value ? xasprintf("%s=%s", name, value) : xstrdup(name);
    json_array_append_new(json_object_get(order, "variables"), json_from_bytes(change));
}

int shares_add_variables(const struct daemon *d, const struct job *job, json_t *order,
                         struct error *err)
{
    AUTO_TEXT struct text terms = {0}, percent = {0};
    add_terms(d, job, &terms);
    AUTO_FREE char *library = terms.length ? find_library(d, err) : NULL;
    if (terms.length && !library) {
        /* So that this job fails, and those behind it, which may need no cap, go on. */
        err->kind = ERROR_INVALID;
        return -1;
    }
    if (compute_percent(job) < 100)
        text_addf(&percent, "%d", compute_percent(job));
    set_variable(order, "GPULOT_SHARE_ENFORCE",
                 has_share(&job->ticket.grant) ? share_level_name(job->run->share_level) : NULL);
    set_variable(order, CAP_JOB_VARIABLE, terms.data);
    set_variable(order, OWN_PRELOAD_VARIABLE, library);
    set_variable(order, OWN_MPS_VARIABLE, percent.data);
    return 0;
}

int64_t share_overrun_mib(const struct grant_gpu *part, int64_t memory_mib)
{
    if (part->whole || part->share_mib == UNKNOWN || memory_mib == UNKNOWN)
        return UNKNOWN;
    return MAX(memory_mib - part->share_mib, 0);
}

/* The cap cannot see what the driver takes for each process's context. A job that allocates just
 * what it was told there is must not be ended for that. */
static int64_t allowance_mib(const struct run *run, size_t place)
{
    size_t processes = MAX(footprint_card(&run->footprint, place).process_count, 1);
    return run->share_level == SHARE_CAP ? (int64_t)processes * DRIVER_SLACK_MIB : 0;
}

static void stop(struct daemon *d, struct run *run, size_t place)
{
    const struct grant_gpu *part = &run->job->ticket.grant.gpus[place];
    const struct gpu *gpu = unit_find(d->node, part->uuid).gpu;
    AUTO_TEXT struct text reason = {0};
    text_addf(&reason, "it overran its share of %" PRId64 " MiB, with %" PRId64 " MiB on ",
              part->share_mib, footprint_card(&run->footprint, place).memory_mib);
    if (gpu && gpu->index != UNKNOWN)
        text_addf(&reason, "GPU %d", gpu->index);
    else
        text_add(&reason, part->uuid);
    log_notice("%s: %s; ending it", run->job->ticket.name, reason.data);
    run->overran = true;
    run_cancel(d, run, reason.data);
}

void shares_judge(struct daemon *d, struct run *run)
{
    const struct grant *grant = &run->job->ticket.grant;
    int64_t now_ms = run->footprint.sampled_ms;
    for (size_t i = 0; run->share_level >= SHARE_STOP && i < grant->gpu_count; i++) {
        struct card_use *use = footprint_open(&run->footprint, i);
        if (share_overrun_mib(&grant->gpus[i], use->memory_mib) <= allowance_mib(run, i)) {
            use->over_since_ms = 0;
            continue;
        }
        if (!use->over_since_ms)
            use->over_since_ms = now_ms;
        if (now_ms - use->over_since_ms >= d->config->shares.grace_s * 1000 && !run->stop_reason)
            stop(d, run, i);
    }
}

void shares_note_end(const struct daemon *d, const struct run *run)
{
    for (size_t i = 0; run->share_level == SHARE_CAP && i < run->job->ticket.grant.gpu_count; i++) {
        AUTO_FREE char *path = account_path(d, run, i);
        unlink(path);
    }
}

void shares_report(const json_t *run, const struct grant *grant, const struct footprint *footprint,
                   json_t *report)
{
    const char *level = json_get_string(run, "share_level", share_level_name(SHARE_WARN));
    json_object_set_new(report, "share_enforce", json_nonempty(has_share(grant) ? level : NULL));
    json_object_set_new(report, "stopped_for_overrun", json_boolean(json_get_bool(run, "overran")));
    for (size_t i = 0; i < grant->gpu_count; i++) {
        int64_t peak_mib = footprint_card(footprint, i).peak_mib;
        json_object_set_new(json_array_get(json_object_get(report, "gpus"), i), "overrun_mib",
                            json_known(share_overrun_mib(&grant->gpus[i], peak_mib)));
    }
}
