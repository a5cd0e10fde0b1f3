#include "probe/processes.h"

#include <limits.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/file.h"

#define USUAL_PROCESSES 16
#define MOST_PROCESSES 65536
#define MAX_TRIES 4
#define LEAST_CONTEXT_MIB 64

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

/* One list of one device, as the driver gave it. */
struct entries {
    void *bytes;
    unsigned count;
    bool are_v1;
};

/* Some drivers of the 535 series write oversized entries through _v3, and all of them have _v2. */
static int call_newest(const struct process_list *list, const struct card_scan *scan,
                       struct nvml_device *device, struct entries *entries)
{
    long series = strtol(scan->driver_version, NULL, 10);
    bool shuns_v3 = series >= 535 && series <= 537;
    nvml_processes_fn *in_order[] = {shuns_v3 ? list->read_v2 : list->read_v3,
                                     shuns_v3 ? list->read_v3 : list->read_v2};
    unsigned room = entries->count;
    for (size_t i = 0; i < ARRAY_LEN(in_order); i++) {
        int status = LIBRARY_CALL(in_order[i], device, &entries->count, entries->bytes);
        if (!library_lacks(status))
            return status;
        entries->count = room;
    }
    entries->are_v1 = true;
    return LIBRARY_CALL(list->read_v1, device, &entries->count, entries->bytes);
}

/* The list can grow between asking its size and reading it. The caller frees the bytes. */
static int fetch(const struct process_list *list, const struct card_scan *scan,
                 struct nvml_device *device, struct entries *entries)
{
    unsigned room = USUAL_PROCESSES;
    for (int tries = 0; tries < MAX_TRIES; tries++) {
        *entries =
            (struct entries){xreallocarray(entries->bytes, room, WIDEST_ENTRY_BYTES), room, false};
        int status = call_newest(list, scan, device, entries);
        if (status != NVML_ERROR_INSUFFICIENT_SIZE) {
            entries->count = MIN(entries->count, room);
            return status;
        }
        room = MIN(MAX(entries->count, room), MOST_PROCESSES) * 2;
    }
    return NVML_ERROR_INSUFFICIENT_SIZE;
}

static struct nvml_process entry_at(const struct entries *entries, size_t i)
{
    if (!entries->are_v1)
        return ((const struct nvml_process *)entries->bytes)[i];
    const struct nvml_process_v1 *old = (const struct nvml_process_v1 *)entries->bytes + i;
    return (struct nvml_process){old->pid, old->used_bytes, NVML_NO_INSTANCE, NVML_NO_INSTANCE};
}

/* The card, or one of its slices, whose processes are being added to `gpu`. */
struct source {
    struct card *card;
    const struct library *library;
    const struct card_scan *scan;
    struct nvml_device *device;
    const struct mig_slice *slice;
};

/* Returns the length of the list, or UNKNOWN if the driver would not give it. */
static int64_t add_list(const struct source *source, const struct process_list *list,
                        struct gpu *gpu)
{
    struct entries entries = {0};
    bool listed = card_answered(source->card, fetch(list, source->scan, source->device, &entries));
    for (size_t i = 0; listed && i < entries.count; i++) {
        struct nvml_process entry = entry_at(&entries, i);
        if (source->slice) {
            entry.gpu_instance = (uint32_t)source->slice->gpu_instance;
            entry.compute_instance = (uint32_t)source->slice->compute_instance;
        }
        struct gpu_process *process = find_or_add(source->library, gpu, &entry);
        if (list == &source->library->graphics_processes)
            process->draws = true;
        else
            process->computes = true;
        /* Each list gives the process's whole use, so the figures are not added. */
        if (entry.used_bytes != NVML_UNKNOWN_BYTES)
            process->memory_mib = MAX(process->memory_mib, (int64_t)(entry.used_bytes >> 20));
    }
    free(entries.bytes);
    return listed ? (int64_t)entries.count : UNKNOWN;
}

/* Sets *has_mps if MPS is seen. Returns false if the driver would not list those that compute. */
static bool add_lists(const struct source *source, struct gpu *gpu, bool *has_mps)
{
    const struct library *library = source->library;
    size_t first = gpu->process_count;
    bool listed = add_list(source, &library->compute_processes, gpu) != UNKNOWN;
    add_list(source, &library->graphics_processes, gpu);

    /* In a container the server may be hidden, and then only its clients' memory shows. */
    int64_t unlisted_mib = source->slice ? source->slice->memory_used_mib : gpu->memory_used_mib;
    for (size_t i = first; i < gpu->process_count; i++) {
        unlisted_mib -= MAX(gpu->processes[i].memory_mib, 0);
        *has_mps |= string_starts(gpu->processes[i].name, MPS_PROGRAM_PREFIX);
    }
    if (*has_mps || source->scan->has_mps || unlisted_mib >= LEAST_CONTEXT_MIB)
        *has_mps |= add_list(source, &library->mps_processes, gpu) > 0;
    return listed;
}

bool processes_read(struct card *card, const struct library *library, const struct card_scan *scan,
                    struct gpu *gpu)
{
    struct source source = {card, library, scan, card->device, NULL};
    bool has_mps = false;
    if (add_lists(&source, gpu, &has_mps))
        return has_mps;
    /* Ordinary users can list a slice's processes, where they cannot list its card's. */
    for (size_t i = 0; i < gpu->slice_count; i++) {
        source.slice = &gpu->slices[i];
        if (card_answered(card, library->slice_handle(card->device, (unsigned)source.slice->index,
                                                      &source.device)))
            add_lists(&source, gpu, &has_mps);
    }
    return has_mps;
}
