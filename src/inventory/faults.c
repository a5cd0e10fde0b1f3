#include "inventory/faults.h"

#include <string.h>

struct faults faults_unknown(void)
{
    return (struct faults){
        .ecc_corrected = UNKNOWN,
        .ecc_uncorrected = UNKNOWN,
        .remap_pending = UNKNOWN,
        .remap_failed = UNKNOWN,
    };
}

static bool is_repeat(const struct xid_event *a, const struct xid_event *b)
{
    return a->xid == b->xid && a->gpu_instance == b->gpu_instance &&
           a->compute_instance == b->compute_instance;
}

void faults_add_xid(struct faults *faults, struct xid_event event)
{
    int64_t place = 0;
    while (place < MIN(faults->xid_count, FAULTS_MAX_XIDS - 1) &&
           !is_repeat(&faults->xids[place], &event))
        place++;
    memmove(&faults->xids[1], &faults->xids[0], (size_t)place * sizeof event);
    faults->xids[0] = event;
    faults->xid_count = MAX(faults->xid_count, place + 1);
}
