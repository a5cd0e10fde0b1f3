/* The processes on a card or a slice. */
#include "sim/nvml/visit.h"

static bool is_listed(const struct visit *visit, const struct sim_process *process,
                      enum sim_context context)
{
    const struct sim_slice *slice = visit->slice;
    return (process->contexts & context) &&
           (!slice || (process->gpu_instance == slice->gpu_instance &&
                       process->compute_instance == slice->compute_instance));
}

/* Drivers 535.43 to 535.86 added eight bytes to each entry of _v3, with no new version. */
static size_t stride_of(const char *call, const struct machine *machine, size_t entry_size)
{
    const char *version = machine->driver_version;
    bool widened = strstr(call, "_v3") && strverscmp(version, "535.43") >= 0 &&
                   strverscmp(version, "535.98") < 0;
    return entry_size + (widened ? sizeof(uint64_t) : 0);
}

/* The first version of an entry is the start of the later one, so `entry_size` tells them apart. */
static int list_processes(const char *call, struct nvml_device *device, enum sim_context context,
                          unsigned *count, void *entries, size_t entry_size)
{
    if (!count)
        return NVML_ERROR_INVALID_ARGUMENT;
    AUTO_VISIT struct visit visit = visit_device(call, device, true);
    if (visit.status)
        return visit.status;
    size_t stride = stride_of(call, visit.machine, entry_size);
    unsigned room = entries ? *count : 0, found = 0;
    for (size_t i = 0; i < visit.card->process_count; i++) {
        const struct sim_process *process = &visit.card->processes[i];
        if (!is_listed(&visit, process, context))
            continue;
        struct nvml_process entry = {
            .pid = (uint32_t)process->pid,
            .used_bytes = process->memory_mib == UNKNOWN ? NVML_UNKNOWN_BYTES
                                                         : (uint64_t)process->memory_mib << 20,
            .gpu_instance = (uint32_t)process->gpu_instance, /* UNKNOWN is NVML_NO_INSTANCE */
            .compute_instance = (uint32_t)process->compute_instance,
        };
        if (found < room)
            memcpy((char *)entries + found * stride, &entry, entry_size);
        found++;
    }
    *count = found;
    return found > room ? NVML_ERROR_INSUFFICIENT_SIZE : NVML_SUCCESS;
}

int nvmlDeviceGetComputeRunningProcesses(struct nvml_device *device, unsigned *count,
                                         struct nvml_process_v1 *processes)
{
    return list_processes(__func__, device, CONTEXT_COMPUTE, count, processes, sizeof *processes);
}

int nvmlDeviceGetComputeRunningProcesses_v2(struct nvml_device *device, unsigned *count,
                                            struct nvml_process *processes)
{
    return list_processes(__func__, device, CONTEXT_COMPUTE, count, processes, sizeof *processes);
}

int nvmlDeviceGetComputeRunningProcesses_v3(struct nvml_device *device, unsigned *count,
                                            struct nvml_process *processes)
{
    return list_processes(__func__, device, CONTEXT_COMPUTE, count, processes, sizeof *processes);
}

int nvmlDeviceGetGraphicsRunningProcesses(struct nvml_device *device, unsigned *count,
                                          struct nvml_process_v1 *processes)
{
    return list_processes(__func__, device, CONTEXT_GRAPHICS, count, processes, sizeof *processes);
}

int nvmlDeviceGetGraphicsRunningProcesses_v2(struct nvml_device *device, unsigned *count,
                                             struct nvml_process *processes)
{
    return list_processes(__func__, device, CONTEXT_GRAPHICS, count, processes, sizeof *processes);
}

int nvmlDeviceGetGraphicsRunningProcesses_v3(struct nvml_device *device, unsigned *count,
                                             struct nvml_process *processes)
{
    return list_processes(__func__, device, CONTEXT_GRAPHICS, count, processes, sizeof *processes);
}

int nvmlDeviceGetMPSComputeRunningProcesses(struct nvml_device *device, unsigned *count,
                                            struct nvml_process_v1 *processes)
{
    return list_processes(__func__, device, CONTEXT_MPS, count, processes, sizeof *processes);
}

int nvmlDeviceGetMPSComputeRunningProcesses_v2(struct nvml_device *device, unsigned *count,
                                               struct nvml_process *processes)
{
    return list_processes(__func__, device, CONTEXT_MPS, count, processes, sizeof *processes);
}

int nvmlDeviceGetMPSComputeRunningProcesses_v3(struct nvml_device *device, unsigned *count,
                                               struct nvml_process *processes)
{
    return list_processes(__func__, device, CONTEXT_MPS, count, processes, sizeof *processes);
}

int nvmlSystemGetProcessName(unsigned pid, char *name, unsigned size)
{
    AUTO_VISIT struct visit visit = visit_machine(__func__, name && size);
    if (visit.status)
        return visit.status;
    for (size_t i = 0; i < visit.machine->card_count; i++) {
        const struct sim_card *card = &visit.machine->cards[i];
        for (size_t j = 0; j < card->process_count; j++) {
            if (card->processes[j].pid == pid && *card->processes[j].name) {
                string_copy(name, size, card->processes[j].name);
                return NVML_SUCCESS;
            }
        }
    }
    return NVML_ERROR_NOT_FOUND;
}
