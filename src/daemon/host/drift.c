#include "daemon/host/drift.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "daemon/host/outsiders.h"
#include "daemon/host/shares.h"
#include "daemon/users.h"

/* A card, or a slice, that an ended job held. */
struct vacancy {
    char uuid[GPU_UUID_SIZE];
    struct job_id id;
    const struct user *owner;
    bool was_alone;
    int *pids;
    size_t pid_count;
    int64_t ended_ticks;
    int64_t reading; /* the first that began after the end */
};

struct drift {
    struct vacancy *vacancies;
    size_t count;
};

struct drift *drift_new(void)
{
    return xcalloc(1, sizeof(struct drift));
}

static void forget(struct drift *drift, size_t place)
{
    free(drift->vacancies[place].pids);
    drift->vacancies[place] = drift->vacancies[--drift->count];
}

void drift_free(struct drift *drift)
{
    if (!drift)
        return;
    while (drift->count)
        forget(drift, 0);
    free(drift->vacancies);
    free(drift);
}

void drift_note_end(struct daemon *d, const struct run *run)
{
    struct drift *drift = d->drift;
    const struct job *job = run->job;
    const struct footprint *footprint = &run->footprint;
    for (size_t i = 0; run->record.command.pid && i < job->ticket.grant.gpu_count; i++) {
        const struct grant_gpu *part = &job->ticket.grant.gpus[i];
        bool was_alone = job_is_alone_on(job, part);
        if (!was_alone && !footprint->pid_count)
            continue;
        /* It could have had the card to itself only if earlier jobs had left nothing there. */
        for (size_t j = drift->count; was_alone && j-- > 0;) {
            if (string_equal(drift->vacancies[j].uuid, part->uuid))
                forget(drift, j);
        }
        struct vacancy *vacancy = ARRAY_PUSH(drift->vacancies, drift->count);
        *vacancy = (struct vacancy){
            .id = job->ticket.id,
            .owner = job->submission->owner,
            .was_alone = was_alone,
            .pids = xmemdup(footprint->pids, footprint->pid_count * sizeof *footprint->pids),
            .pid_count = footprint->pid_count,
            .ended_ticks = ticks_now(),
            .reading = d->readings_begun + 1,
        };
        STRING_COPY(vacancy->uuid, part->uuid);
    }
}

bool drift_is_watching(const struct daemon *d)
{
    return d->drift->count > 0;
}

static bool is_left_by(const struct vacancy *vacancy, const struct occupant *occupant)
{
    if (occupant->run ||
        (occupant->found.pid && occupant->found.start_ticks > vacancy->ended_ticks))
        return false;
    for (size_t i = 0; i < vacancy->pid_count; i++) {
        if (vacancy->pids[i] == occupant->process->pid)
            return true;
    }
    if (!vacancy->was_alone || !occupant->found.pid || outsider_is_desktop(occupant->process))
        return false;
    /* What a job starts through ssh or Docker is outside its tree, and is its owner's or root's. */
    int64_t owner = process_owner(occupant->found.pid);
    return owner == 0 || owner == vacancy->owner->uid;
}

static bool is_held(const struct daemon *d, const char *uuid)
{
    for (size_t i = 0; i < d->queue->running_count; i++) {
        if (grant_find(&d->queue->running[i]->grant, uuid))
            return true;
    }
    return false;
}

/* Adds the pids that have it, where those are known. */
static int64_t left_mib(const struct daemon *d, const struct occupancy *occupancy,
                        const struct vacancy *vacancy, struct text *pids)
{
    struct unit unit = unit_find(d->node, vacancy->uuid);
    int64_t found_mib = 0, gone_mib = 0;
    for (size_t i = 0; i < occupancy->count; i++) {
        const struct occupant *occupant = &occupancy->occupants[i];
        if (!occupant_is_on(occupant, unit) || !is_left_by(vacancy, occupant))
            continue;
        *(occupant->found.pid ? &found_mib : &gone_mib) += MAX(occupant->process->memory_mib, 0);
        text_addf(pids, "%s%d", pids->length ? ", " : "pid ", occupant->process->pid);
    }
    bool all_its_own = vacancy->was_alone && !is_held(d, vacancy->uuid);
    int64_t unseen_mib = all_its_own ? occupancy_unseen_mib(occupancy, unit) : 0;
    return found_mib + MAX(gone_mib, unseen_mib);
}

void drift_settle(struct daemon *d, const struct occupancy *occupancy)
{
    for (size_t i = d->drift->count; i-- > 0;) {
        const struct vacancy *vacancy = &d->drift->vacancies[i];
        AUTO_TEXT struct text pids = {0};
        if (d->readings_done >= vacancy->reading && !left_mib(d, occupancy, vacancy, &pids))
            forget(d->drift, i);
    }
}

struct finding {
    const char *kind;
    struct job_id id;
    const struct user *owner;
    struct unit unit;
    int64_t memory_mib;
};

static void add_finding(json_t *list, struct finding finding, const struct text *message)
{
    const struct unit unit = finding.unit;
    json_array_append_new(
        list,
        json_pack("{ss ss so so so so so}", "kind", finding.kind, "job",
                  job_id_label(finding.id).text, "user", json_from_bytes(finding.owner->name.text),
                  "uuid", json_nonempty(unit.slice ? unit.slice->uuid : unit.gpu->uuid), "index",
                  json_known(unit.gpu->index), "memory_mib", json_known(finding.memory_mib),
                  "message", json_from_bytes(text_get(message))));
}

static void add_unit(struct text *text, struct unit unit)
{
    if (unit.gpu->index == UNKNOWN)
        text_add(text, unit.gpu->uuid);
    else
        text_addf(text, "GPU %d", unit.gpu->index);
    if (unit.slice)
        text_addf(text, " slice %d", unit.slice->index);
}

/* Without privilege the driver does not say which slice a process is on. */
static struct unit unit_of(const struct occupant *occupant)
{
    const struct gpu *gpu = occupant->gpu;
    for (size_t i = 0; i < gpu->slice_count; i++) {
        if (gpu->slices[i].gpu_instance == occupant->process->gpu_instance)
            return (struct unit){gpu, &gpu->slices[i]};
    }
    return (struct unit){gpu, NULL};
}

static bool is_granted(const struct daemon *d, const struct grant *grant, struct unit used)
{
    for (size_t i = 0; i < grant->gpu_count; i++) {
        struct unit given = unit_find(d->node, grant->gpus[i].uuid);
        if (given.gpu == used.gpu &&
            (!given.slice || !used.slice || given.slice->gpu_instance == used.slice->gpu_instance))
            return true;
    }
    return false;
}

/* One finding for all of a job's processes there, made at the first of them. */
static void add_stray(const struct daemon *d, const struct occupancy *occupancy,
                      const struct occupant *first, json_t *list)
{
    const struct job *job = first->run->job;
    struct finding finding = {"stray", job->ticket.id, job->submission->owner, unit_of(first),
                              UNKNOWN};
    if (is_granted(d, &job->ticket.grant, finding.unit))
        return;
    for (size_t i = 0; i < occupancy->count; i++) {
        const struct occupant *other = &occupancy->occupants[i];
        if (other->run != first->run || !occupant_is_on(other, finding.unit))
            continue;
        if (other < first)
            return;
        if (other->process->memory_mib != UNKNOWN)
            finding.memory_mib = MAX(finding.memory_mib, 0) + other->process->memory_mib;
    }
    AUTO_TEXT struct text message = {0}, given = {0};
    for (size_t i = 0; i < job->ticket.grant.gpu_count; i++) {
        struct unit unit = unit_find(d->node, job->ticket.grant.gpus[i].uuid);
        text_separate(&given, ", ");
        if (unit.gpu)
            add_unit(&given, unit);
        else
            text_add(&given, job->ticket.grant.gpus[i].uuid);
    }
    text_addf(&message, "%s was given %s but uses ", job->ticket.name,
              given.length ? given.data : "no GPU");
    add_unit(&message, finding.unit);
    text_addf(&message, " (pid %d", first->process->pid);
    if (finding.memory_mib != UNKNOWN)
        text_addf(&message, ", %" PRId64 " MiB", finding.memory_mib);
    text_add(&message, ")");
    add_finding(list, finding, &message);
}

static void add_idle(const struct daemon *d, const struct job *job, json_t *list)
{
    for (size_t i = 0; i < job->ticket.grant.gpu_count; i++) {
        struct card_use use = footprint_card(&job->run->footprint, i);
        struct unit unit = unit_find(d->node, job->ticket.grant.gpus[i].uuid);
        if (!unit.gpu || use.idle_ms < d->config->monitoring.idle_after_s * 1000)
            continue;
        AUTO_TEXT struct text message = {0};
        text_addf(&message, "%s holds ", job->ticket.name);
        add_unit(&message, unit);
        text_addf(&message, " but has left it idle for %s", age_label(use.idle_ms / 1000).text);
        struct finding finding = {"idle", job->ticket.id, job->submission->owner, unit,
                                  use.memory_mib};
        add_finding(list, finding, &message);
    }
}

static void add_overrun(const struct daemon *d, const struct job *job, json_t *list)
{
    for (size_t i = 0; i < job->ticket.grant.gpu_count; i++) {
        const struct grant_gpu *part = &job->ticket.grant.gpus[i];
        struct finding finding = {"overrun", job->ticket.id, job->submission->owner,
                                  unit_find(d->node, part->uuid),
                                  footprint_card(&job->run->footprint, i).memory_mib};
        if (!finding.unit.gpu || share_overrun_mib(part, finding.memory_mib) <= 0)
            continue;
        AUTO_TEXT struct text message = {0};
        text_addf(&message, "%s overruns its share of %" PRId64 " MiB, with %" PRId64 " MiB on ",
                  job->ticket.name, part->share_mib, finding.memory_mib);
        add_unit(&message, finding.unit);
        add_finding(list, finding, &message);
    }
}

static void add_leftover(const struct daemon *d, const struct occupancy *occupancy,
                         const struct vacancy *vacancy, json_t *list)
{
    AUTO_TEXT struct text message = {0}, pids = {0};
    struct finding finding = {"leftover", vacancy->id, vacancy->owner,
                              unit_find(d->node, vacancy->uuid),
                              left_mib(d, occupancy, vacancy, &pids)};
    if (d->readings_done < vacancy->reading || !finding.memory_mib)
        return;
    text_addf(&message, "job %s ended %s ago but left %" PRId64 " MiB on ",
              job_id_label(vacancy->id).text, age_label(ticks_age_s(vacancy->ended_ticks)).text,
              finding.memory_mib);
    add_unit(&message, finding.unit);
    if (pids.length)
        text_addf(&message, " (%.80s)", pids.data);
    add_finding(list, finding, &message);
}

json_t *drift_to_json(struct daemon *d, const struct occupancy *occupancy)
{
    json_t *list = json_array();
    for (size_t i = 0; i < occupancy->count; i++) {
        if (occupancy->occupants[i].run)
            add_stray(d, occupancy, &occupancy->occupants[i], list);
    }
    for (size_t i = 0; i < d->queue->running_count; i++) {
        add_overrun(d, (const struct job *)d->queue->running[i], list);
        add_idle(d, (const struct job *)d->queue->running[i], list);
    }
    drift_settle(d, occupancy);
    for (size_t i = 0; i < d->drift->count; i++)
        add_leftover(d, occupancy, &d->drift->vacancies[i], list);
    return list;
}
