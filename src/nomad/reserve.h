/* reserve.h - what a task is told of the devices that Nomad chose for it. Pure. */
#pragma once
#include "base/text.h"
#include "nomad/device_list.h"

struct reservation {
    struct strings uuids;
    int64_t shares;          /* how many each card is cut into; 0 for whole cards */
    int64_t share_mib;       /* the smallest of the shares, or UNKNOWN */
    size_t slice_count;      /* how many of `uuids` are MIG slices */
    struct text cap_terms;   /* as in cap/terms.h, of the shares whose size is known */
    const char *cap_library; /* borrowed; NULL until reservation_cap */
};

/* Refuses an empty list, an unknown or unhealthy id, two ids of one card, and a mix of whole cards
 * and shares. The caller clears *reservation either way. */
MUST_USE int reservation_make(const struct device_list *list, const struct strings *ids,
                              struct reservation *reservation, struct error *err);
void reservation_clear(struct reservation *reservation);

/* Makes `library` limit the task's shares, if it has any, to their size. */
void reservation_cap(struct reservation *reservation, const char *library);

/* Adds the task's variables as NAME=VALUE. */
void reservation_environment(const struct reservation *reservation, struct strings *variables);
