#include "daemon/host/occupancy.h"

#include "base/alloc.h"
#include "daemon/host/outsiders.h"

struct occupancy occupancy_take(const struct daemon *d)
{
    struct occupancy occupancy = {0};
    for (size_t i = 0; i < d->node->gpu_count; i++) {
        const struct gpu *gpu = &d->node->gpus[i];
        for (size_t j = 0; j < gpu->process_count; j++) {
            const struct gpu_process *process = &gpu->processes[j];
            *ARRAY_PUSH(occupancy.occupants, occupancy.count) = (struct occupant){
                gpu, process, process_identify(process->pid), run_of_pid(d, process->pid)};
        }
    }
    return occupancy;
}

void occupancy_clear(struct occupancy *occupancy)
{
    free(occupancy->occupants);
    *occupancy = (struct occupancy){0};
}

struct unit unit_find(const struct node *node, const char *uuid)
{
    struct unit unit = {0};
    unit.gpu = node ? node_find(node, uuid, &unit.slice) : NULL;
    return unit;
}

int64_t unit_size_mib(struct unit unit)
{
    return !unit.gpu ? UNKNOWN : unit.slice ? unit.slice->memory_mib : unit.gpu->memory_mib;
}

void unit_add_model(struct unit unit, struct text *text)
{
    if (unit.gpu)
        text_add(text, unit.gpu->name);
    if (unit.slice)
        text_addf(text, " MIG %s", unit.slice->profile);
}

bool occupant_is_on(const struct occupant *occupant, struct unit unit)
{
    return occupant->gpu == unit.gpu &&
           (!unit.slice || occupant->process->gpu_instance == unit.slice->gpu_instance);
}

bool occupant_is_of(const struct occupant *occupant, const struct run *run)
{
    const struct job *job = occupant->run ? occupant->run->job : NULL;
    while (job && job != run->job)
        job = job->submission->parent;
    return job != NULL;
}

int64_t occupancy_unseen_mib(const struct occupancy *occupancy, struct unit unit)
{
    if (!unit.gpu || unit.gpu->unified_memory)
        return UNKNOWN;
    int64_t unseen_mib = unit.slice ? unit.slice->memory_used_mib : unit.gpu->memory_used_mib;
    if (unseen_mib == UNKNOWN)
        return UNKNOWN;
    for (size_t i = 0; i < occupancy->count; i++) {
        const struct occupant *occupant = &occupancy->occupants[i];
        if (occupant_is_on(occupant, unit) &&
            (occupant->found.pid || outsider_is_desktop(occupant->process)))
            unseen_mib -= MAX(occupant->process->memory_mib, 0);
    }
    return unseen_mib > DRIVER_SLACK_MIB ? unseen_mib : 0;
}

bool job_is_alone_on(const struct job *job, const struct grant_gpu *part)
{
    return part->whole && job->ticket.grant.max_tenants <= 1 && !job->submission->parent &&
           !job_request(job)->ignore_outsiders;
}
