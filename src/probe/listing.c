#include "probe/listing.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/process.h"
#include "probe/processes.h"

/* In routine scans, a card whose memory keeps changing is listed this often. */
#define BUSY_EVERY_MS 2000
/* And any other this often, in case a process has come or gone with no sign. */
#define STEADY_EVERY_MS 15000

/* One process can end and another take exactly its memory between two scans. */
static uint64_t digest_lives(const struct listing *listing)
{
    uint64_t digest = 0;
    for (size_t i = 0; i < listing->count; i++) {
        int64_t start_ticks = process_identify(listing->processes[i].pid).start_ticks;
        digest = bytes_hash((uint64_t[]){digest, (uint64_t)start_ticks}, 2 * sizeof digest);
    }
    return digest;
}

static bool is_due(const struct card *card, struct card_scan *scan)
{
    const struct listing *listing = &card->listing;
    int64_t age_ms = clock_steady_ms() - listing->made_ms;
    bool changed = card->memory != listing->memory;
    if (!listing->made_ms || scan->relists || listing->lives != digest_lives(listing))
        return true;
    if (scan->processes == PROCESSES_CURRENT)
        return changed || !card->memory;
    if (changed)
        return age_ms >= BUSY_EVERY_MS;
    if (age_ms < STEADY_EVERY_MS || scan->has_renewed_a_list)
        return false;
    scan->has_renewed_a_list = true;
    return true;
}

void listing_read(struct card *card, const struct library *library, struct card_scan *scan,
                  struct gpu *gpu)
{
    struct listing *listing = &card->listing;
    if (scan->processes == PROCESSES_NONE)
        return;
    if (is_due(card, scan)) {
        bool has_mps = processes_read(card, library, scan, gpu);
        free(listing->processes);
        *listing = (struct listing){TAKE(gpu->processes), gpu->process_count, has_mps,
                                    clock_steady_ms(), .memory = card->memory};
        listing->lives = digest_lives(listing);
    }
    if (listing->count)
        gpu->processes = xmemdup(listing->processes, listing->count * sizeof *listing->processes);
    gpu->process_count = listing->count;
    gpu->mps = listing->has_mps || scan->has_mps;
}
