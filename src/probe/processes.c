#include "probe/processes.h"

#include <limits.h>

#include "base/alloc.h"
#include "base/file.h"

#define USUAL_PROCESSES 16
#define MOST_PROCESSES 65536
#define MAX_TRIES 4

/* Some drivers write entries of this size, whatever the call promises. */
#define WIDEST_ENTRY_BYTES 32

void program_name_copy(char *name, size_t size, const char *command)
{
    /* A folder's name may hold spaces, so a path runs on until something looks like an argument. */
    size_t length = strcspn(command, " ");
    if (strcspn(command, "/\\") < length) {
        while (command[length] && (command[length] != ' ' || !strchr("-/.", command[length + 1])))
            length++;
    }
    AUTO_FREE char *path = xstrndup(command, length);
    char *program = path + length;
    while (program > path && !strchr("/\\", program[-1]))
        program--;
    *strchrnul(program, ' ') = '\0';
    string_copy(name, size, program);
}

static void read_name(const struct library *library, struct gpu_process *process)
{
    char command[1024] = "";
    if (LIBRARY_CALL(library->process_name, (unsigned)process->pid, command, sizeof command - 1) ==
        NVML_SUCCESS) {
        program_name_copy(process->name, sizeof process->name, command);
    } else if (!library->refresh) {
        AUTO_FREE char *path = xasprintf("/proc/%d/comm", process->pid);
        AUTO_FREE char *name = file_read_value(path);
        STRING_COPY(process->name, name ? name : "");
    }
}

static int instance_of(uint32_t id)
{
    return id > INT_MAX ? UNKNOWN : (int)id;
}

static struct gpu_process *find_or_add(const struct library *library, struct gpu *gpu,
                                       const struct nvml_process *entry)
{
    int pid = (int)entry->pid, gpu_instance = instance_of(entry->gpu_instance);
    for (size_t i = 0; i < gpu->process_count; i++) {
        if (gpu->processes[i].pid == pid && gpu->processes[i].gpu_instance == gpu_instance)
            return &gpu->processes[i];
    }
    struct gpu_process *process = ARRAY_PUSH(gpu->processes, gpu->process_count);
    process->pid = pid;
    process->memory_mib = UNKNOWN;
    process->gpu_instance = gpu_instance;
    process->compute_instance = instance_of(entry->compute_instance);
    read_name(library, process);
    return process;
}

/* The list can grow between asking its size and reading it. The caller frees *entries. */
static int fetch(const struct process_list *list, struct nvml_device *device, void **entries,
                 unsigned *count)
{
    unsigned room = USUAL_PROCESSES;
    for (int tries = 0; tries < MAX_TRIES; tries++) {
        *entries = xreallocarray(*entries, room, WIDEST_ENTRY_BYTES);
        *count = room;
        int status = list->read ? list->read(device, count, *entries)
                                : LIBRARY_CALL(list->read_v1, device, count, *entries);
        if (status != NVML_ERROR_INSUFFICIENT_SIZE) {
            *count = MIN(*count, room);
            return status;
        }
        room = MIN(MAX(*count, room), MOST_PROCESSES) * 2;
    }
    return NVML_ERROR_INSUFFICIENT_SIZE;
}

static struct nvml_process entry_at(const struct process_list *list, const void *entries, size_t i)
{
    if (list->read)
        return ((const struct nvml_process *)entries)[i];
    const struct nvml_process_v1 *old = (const struct nvml_process_v1 *)entries + i;
    return (struct nvml_process){old->pid, old->used_bytes, NVML_NO_INSTANCE, NVML_NO_INSTANCE};
}

bool processes_read(struct card *card, const struct library *library, struct nvml_device *device,
                    const struct mig_slice *slice, struct gpu *gpu)
{
    const struct process_list *lists[] = {&library->compute_processes, &library->graphics_processes,
                                          &library->mps_processes};
    AUTO_FREE void *entries = NULL;
    bool listed = false;
    for (size_t kind = 0; kind < ARRAY_LEN(lists); kind++) {
        unsigned count = 0;
        if (!card_answered(card, fetch(lists[kind], device, &entries, &count)))
            continue;
        listed |= lists[kind] == &library->compute_processes;
        for (size_t i = 0; i < count; i++) {
            struct nvml_process entry = entry_at(lists[kind], entries, i);
            if (slice) {
                entry.gpu_instance = (uint32_t)slice->gpu_instance;
                entry.compute_instance = (uint32_t)slice->compute_instance;
            }
            struct gpu_process *process = find_or_add(library, gpu, &entry);
            if (lists[kind] == &library->graphics_processes)
                process->draws = true;
            else
                process->computes = true;
            /* Each list gives the process's whole use, so the figures are not added. */
            if (entry.used_bytes != NVML_UNKNOWN_BYTES)
                process->memory_mib = MAX(process->memory_mib, (int64_t)(entry.used_bytes >> 20));
        }
    }
    return listed;
}
