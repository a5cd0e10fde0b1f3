/* An NVML with nothing but the five calls that gpulot requires. Like the CUDA toolkit's link stub,
 * it prints on standard output. STAND_IN_STATUS is what its init returns. */
#include <stdio.h>
#include <stdlib.h>

static unsigned cards[] = {0, 1};

int nvmlInit_v2(void)
{
    puts("WARNING: a banner from the library");
    fflush(stdout);
    const char *status = getenv("STAND_IN_STATUS");
    return status ? (int)strtol(status, NULL, 10) : 0;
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
