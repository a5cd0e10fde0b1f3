/* An NVML with nothing but the five calls that gpulot requires. Like the CUDA toolkit's link stub,
 * it prints on standard output. Its init returns STAND_IN_STATUS, or else INIT_STATUS. */
#include <stdio.h>
#include <stdlib.h>

#ifndef INIT_STATUS
#define INIT_STATUS 0
#endif

static unsigned cards[] = {0, 1};

int nvmlInit_v2(void)
{
    puts("WARNING: a banner from the library");
    fflush(stdout);
    const char *status = getenv("STAND_IN_STATUS");
    return status ? (int)strtol(status, NULL, 10) : INIT_STATUS;
}

int nvmlShutdown(void)
{
    return 0;
}

int nvmlDeviceGetCount_v2(unsigned *count)
{
    *count = 2;
    return 0;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, unsigned **device)
{
    *device = &cards[index];
    return 0;
}

#ifndef WITHOUT_UUID
int nvmlDeviceGetUUID(const unsigned *device, char *uuid, unsigned size)
{
    snprintf(uuid, size, "GPU-stand-in-%u", *device);
    return 0;
}
#endif

#ifdef WITH_PROCESSES
/* The file STAND_IN_USE has the first card's memory in use, in MiB, and its one pid or 0. */
static void read_use(const unsigned *device, unsigned long long *used_bytes, unsigned *pid)
{
    char line[64] = "", *rest = NULL;
    const char *path = getenv("STAND_IN_USE");
    FILE *file = *device || !path ? NULL : fopen(path, "r");
    if (file && !fgets(line, sizeof line, file))
        *line = '\0';
    if (file)
        fclose(file);
    *used_bytes = strtoull(line, &rest, 10) << 20;
    *pid = (unsigned)strtoul(rest, NULL, 10);
}

int nvmlDeviceGetMemoryInfo(const unsigned *device, unsigned long long memory[3])
{
    unsigned pid = 0;
    read_use(device, &memory[2], &pid);
    memory[0] = 16ULL << 30;
    memory[1] = memory[0] - memory[2];
    return 0;
}

struct process {
    unsigned pid;
    unsigned long long used_bytes;
};

int nvmlDeviceGetComputeRunningProcesses(const unsigned *device, unsigned *count,
                                         struct process *list)
{
    read_use(device, &list->used_bytes, &list->pid);
    *count = list->pid != 0;
    return 0;
}
#endif
