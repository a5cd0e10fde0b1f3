#include "node/occupancy.h"

#include "base/alloc.h"
#include "node/foreign_procs.h"
#include "node/local_node.h"

struct occupancy occupancy_take(const struct local_node *n)
{
    struct occupancy occupancy = {0};
    for (size_t i = 0; i < n->inventory->gpu_count; i++) {
        const struct gpu *gpu = &n->inventory->gpus[i];
        for (size_t j = 0; j < gpu->process_count; j++) {
            const struct gpu_process *process = &gpu->processes[j];
            *ARRAY_PUSH(occupancy.occupants, occupancy.count) = (struct occupant){
                gpu, process, process_identify(process->pid), node_job_of_pid(n, process->pid)};
        }
    }
    return occupancy;
}

void occupancy_clear(struct occupancy *occupancy)
{
    free(occupancy->occupants);
    *occupancy = (struct occupancy){0};
}

bool occupant_is_on(const struct occupant *occupant, struct gpu_unit unit)
{
    return occupant->gpu == unit.gpu &&
           (!unit.slice || occupant->process->gpu_instance == unit.slice->gpu_instance);
}

bool occupant_is_of(const struct occupant *occupant, const struct node_job *job)
{
    const struct node_job *around = occupant->job;
    while (around && around != job)
        around = around->parent;
    return around != NULL;
}

int64_t occupancy_unseen_mib(const struct occupancy *occupancy, struct gpu_unit unit)
{
    if (!unit.gpu || unit.gpu->unified_memory)
        return UNKNOWN;
    int64_t unseen_mib = unit.slice ? unit.slice->memory_used_mib : unit.gpu->memory_used_mib;
    if (unseen_mib == UNKNOWN)
        return UNKNOWN;
    for (size_t i = 0; i < occupancy->count; i++) {
        const struct occupant *occupant = &occupancy->occupants[i];
        if (occupant_is_on(occupant, unit) &&
            (occupant->found.pid || process_is_desktop(occupant->process)))
            unseen_mib -= MAX(occupant->process->memory_mib, 0);
    }
    return unseen_mib > DRIVER_SLACK_MIB ? unseen_mib : 0;
}

bool job_is_alone_on(const struct node_job *job, const struct grant_gpu *card)
{
    return card->whole && job->record.grant.max_tenants <= 1 && !job->parent &&
           !job->request->ignore_outsiders;
}
