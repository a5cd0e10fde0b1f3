#include "node/drift.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "node/foreign_procs.h"
#include "node/local_node.h"
#include "node/node_job.h"

/* A card, or a slice, that an ended job held. */
struct freed_card {
    char uuid[GPU_UUID_SIZE];
    struct job_id id;
    uid_t owner;
    bool was_alone;
    int *pids;
    size_t pid_count;
    int64_t ended_ticks;
    int64_t scan; /* the first that began after the end */
};

struct drift {
    struct freed_card *freed;
    size_t count;
};

struct drift *drift_new(void)
{
    return xcalloc(1, sizeof(struct drift));
}

static void forget(struct drift *drift, size_t place)
{
    free(drift->freed[place].pids);
    drift->freed[place] = drift->freed[--drift->count];
}

void drift_free(struct drift *drift)
{
    if (!drift)
        return;
    while (drift->count)
        forget(drift, 0);
    free(drift->freed);
    free(drift);
}

void drift_note_end(struct local_node *n, const struct node_job *job)
{
    struct drift *drift = n->drift;
    const struct job_usage *usage = &job->record.usage;
    for (size_t i = 0; job->file.command.pid && i < job->record.grant.gpu_count; i++) {
        const struct grant_gpu *card = &job->record.grant.gpus[i];
        bool was_alone = job_is_alone_on(job, card);
        if (!was_alone && !usage->pid_count)
            continue;
        /* It could have had the card to itself only if earlier jobs had left nothing there. */
        for (size_t j = drift->count; was_alone && j-- > 0;) {
            if (string_equal(drift->freed[j].uuid, card->uuid))
                forget(drift, j);
        }
        struct freed_card *freed = ARRAY_PUSH(drift->freed, drift->count);
        *freed = (struct freed_card){
            .id = job->id,
            .owner = job->owner,
            .was_alone = was_alone,
            .pids = xmemdup(usage->pids, usage->pid_count * sizeof *usage->pids),
            .pid_count = usage->pid_count,
            .ended_ticks = ticks_now(),
            .scan = n->scans_begun + 1,
        };
        STRING_COPY(freed->uuid, card->uuid);
    }
}

bool drift_is_watching(const struct local_node *n)
{
    return n->drift->count > 0;
}

static bool is_left_by(const struct freed_card *freed, const struct occupant *occupant)
{
    if (occupant->job || (occupant->found.pid && occupant->found.start_ticks > freed->ended_ticks))
        return false;
    for (size_t i = 0; i < freed->pid_count; i++) {
        if (freed->pids[i] == occupant->process->pid)
            return true;
    }
    if (!freed->was_alone || !occupant->found.pid || process_is_desktop(occupant->process))
        return false;
    /* What a job starts through ssh or Docker is outside its tree, and is its owner's or root's. */
    int64_t owner = process_owner(occupant->found.pid);
    return owner == 0 || owner == freed->owner;
}

static bool is_held(const struct local_node *n, const char *uuid)
{
    NODE_EACH_OUTER_JOB (job, n) {
        if (grant_find(&job->record.grant, uuid))
            return true;
    }
    return false;
}

/* Adds the pids that have it, where those are known. */
static int64_t left_mib(const struct local_node *n, const struct occupancy *occupancy,
                        const struct freed_card *freed, struct text *pids)
{
    struct gpu_unit unit = gpu_unit_find(n->inventory, freed->uuid);
    int64_t found_mib = 0, gone_mib = 0;
    for (size_t i = 0; i < occupancy->count; i++) {
        const struct occupant *occupant = &occupancy->occupants[i];
        if (!occupant_is_on(occupant, unit) || !is_left_by(freed, occupant))
            continue;
        *(occupant->found.pid ? &found_mib : &gone_mib) += MAX(occupant->process->memory_mib, 0);
        text_addf(pids, "%s%d", pids->length ? ", " : "pid ", occupant->process->pid);
    }
    bool all_its_own = freed->was_alone && !is_held(n, freed->uuid);
    int64_t unseen_mib = all_its_own ? occupancy_unseen_mib(occupancy, unit) : 0;
    if (unseen_mib > 0 && unseen_mib <= unaccounted_rule(n->inventory, unit.gpu, unit.slice,
                                                         n->config->foreign_ignore_mib)
                                            .ignored_mib)
        unseen_mib = 0;
    return found_mib + MAX(gone_mib, unseen_mib);
}

void drift_settle(struct local_node *n, const struct occupancy *occupancy)
{
    for (size_t i = n->drift->count; i-- > 0;) {
        const struct freed_card *freed = &n->drift->freed[i];
        AUTO_TEXT struct text pids = {0};
        if (n->scans_done >= freed->scan && !left_mib(n, occupancy, freed, &pids))
            forget(n->drift, i);
    }
}

struct finding {
    const char *kind;
    struct job_id id;
    uid_t owner;
    struct gpu_unit unit;
    int64_t memory_mib;
};

static void add_finding(const struct local_node *n, json_t *list, struct finding finding,
                        const struct text *message)
{
    const struct gpu_unit unit = finding.unit;
    json_array_append_new(
        list, json_pack("{ss ss so so so so so}", "kind", finding.kind, "job",
                        job_id_label(finding.id).text, "user",
                        json_from_bytes(node_user_name(n, finding.owner).text), "uuid",
                        json_nonempty(unit.slice ? unit.slice->uuid : unit.gpu->uuid), "index",
                        json_known(unit.gpu->index), "memory_mib", json_known(finding.memory_mib),
                        "message", json_from_bytes(text_get(message))));
}

static void add_unit(struct text *text, struct gpu_unit unit)
{
    if (unit.gpu->index == UNKNOWN)
        text_add(text, unit.gpu->uuid);
    else
        text_addf(text, "GPU %d", unit.gpu->index);
    if (unit.slice)
        text_addf(text, " slice %d", unit.slice->index);
}

/* Without privilege the driver does not say which slice a process is on. */
static struct gpu_unit unit_of(const struct occupant *occupant)
{
    const struct gpu *gpu = occupant->gpu;
    for (size_t i = 0; i < gpu->slice_count; i++) {
        if (gpu->slices[i].gpu_instance == occupant->process->gpu_instance)
            return (struct gpu_unit){gpu, &gpu->slices[i]};
    }
    return (struct gpu_unit){gpu, NULL};
}

static bool is_granted(const struct local_node *n, const struct grant *grant, struct gpu_unit used)
{
    for (size_t i = 0; i < grant->gpu_count; i++) {
        struct gpu_unit given = gpu_unit_find(n->inventory, grant->gpus[i].uuid);
        if (given.gpu == used.gpu &&
            (!given.slice || !used.slice || given.slice->gpu_instance == used.slice->gpu_instance))
            return true;
    }
    return false;
}

/* One finding for all of a job's processes there, made at the first of them. */
static void add_stray(const struct local_node *n, const struct occupancy *occupancy,
                      const struct occupant *first, json_t *list)
{
    const struct node_job *job = first->job;
    struct finding finding = {"stray", job->id, job->owner, unit_of(first), UNKNOWN};
    if (is_granted(n, &job->record.grant, finding.unit))
        return;
    for (size_t i = 0; i < occupancy->count; i++) {
        const struct occupant *other = &occupancy->occupants[i];
        if (other->job != first->job || !occupant_is_on(other, finding.unit))
            continue;
        if (other < first)
            return;
        if (other->process->memory_mib != UNKNOWN)
            finding.memory_mib = MAX(finding.memory_mib, 0) + other->process->memory_mib;
    }
    AUTO_TEXT struct text message = {0}, given = {0};
    for (size_t i = 0; i < job->record.grant.gpu_count; i++) {
        struct gpu_unit unit = gpu_unit_find(n->inventory, job->record.grant.gpus[i].uuid);
        text_separate(&given, ", ");
        if (unit.gpu)
            add_unit(&given, unit);
        else
            text_add(&given, job->record.grant.gpus[i].uuid);
    }
    text_addf(&message, "%s was given %s but uses ", job->name,
              given.length ? given.data : "no GPU");
    add_unit(&message, finding.unit);
    text_addf(&message, " (pid %d", first->process->pid);
    if (finding.memory_mib != UNKNOWN)
        text_addf(&message, ", %" PRId64 " MiB", finding.memory_mib);
    text_add(&message, ")");
    add_finding(n, list, finding, &message);
}

static void add_idle(const struct local_node *n, const struct node_job *job, json_t *list)
{
    for (size_t i = 0; i < job->record.grant.gpu_count; i++) {
        struct card_use use = job_usage_card(&job->record.usage, i);
        struct gpu_unit unit = gpu_unit_find(n->inventory, job->record.grant.gpus[i].uuid);
        if (!unit.gpu || use.idle_ms < n->config->monitoring.idle_after_s * 1000)
            continue;
        AUTO_TEXT struct text message = {0};
        text_addf(&message, "%s holds ", job->name);
        add_unit(&message, unit);
        text_addf(&message, " but has left it idle for %s", age_label(use.idle_ms / 1000).text);
        struct finding finding = {"idle", job->id, job->owner, unit, use.memory_mib};
        add_finding(n, list, finding, &message);
    }
}

static void add_overrun(const struct local_node *n, const struct node_job *job, json_t *list)
{
    for (size_t i = 0; i < job->record.grant.gpu_count; i++) {
        const struct grant_gpu *card = &job->record.grant.gpus[i];
        struct finding finding = {"overrun", job->id, job->owner,
                                  gpu_unit_find(n->inventory, card->uuid),
                                  job_usage_card(&job->record.usage, i).memory_mib};
        if (!finding.unit.gpu || share_overrun_mib(card, finding.memory_mib) <= 0)
            continue;
        AUTO_TEXT struct text message = {0};
        text_addf(&message, "%s overruns its share of %" PRId64 " MiB, with %" PRId64 " MiB on ",
                  job->name, card->share_mib, finding.memory_mib);
        add_unit(&message, finding.unit);
        add_finding(n, list, finding, &message);
    }
}

static void add_leftover(const struct local_node *n, const struct occupancy *occupancy,
                         const struct freed_card *freed, json_t *list)
{
    AUTO_TEXT struct text message = {0}, pids = {0};
    struct finding finding = {"leftover", freed->id, freed->owner,
                              gpu_unit_find(n->inventory, freed->uuid),
                              left_mib(n, occupancy, freed, &pids)};
    if (n->scans_done < freed->scan || !finding.memory_mib)
        return;
    text_addf(&message, "job %s ended %s ago but left %" PRId64 " MiB on ",
              job_id_label(freed->id).text, age_label(ticks_age_s(freed->ended_ticks)).text,
              finding.memory_mib);
    add_unit(&message, finding.unit);
    if (pids.length)
        text_addf(&message, " (%.80s)", pids.data);
    add_finding(n, list, finding, &message);
}

json_t *drift_to_json(struct local_node *n, const struct occupancy *occupancy)
{
    json_t *list = json_array();
    for (size_t i = 0; i < occupancy->count; i++) {
        if (occupancy->occupants[i].job)
            add_stray(n, occupancy, &occupancy->occupants[i], list);
    }
    NODE_EACH_OUTER_JOB (job, n) {
        add_overrun(n, job, list);
        add_idle(n, job, list);
    }
    drift_settle(n, occupancy);
    for (size_t i = 0; i < n->drift->count; i++)
        add_leftover(n, occupancy, &n->drift->freed[i], list);
    return list;
}
