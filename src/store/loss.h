/* loss.h - the note that a store keeps of having been lost, or restored from an earlier copy. */
#pragma once
#include "store/store.h"

/* For so long after a loss, `status` and `doctor` speak of it. */
#define LOSS_SHOWN_MS (INT64_C(24) * 3600 * 1000)

/* Zero is none. */
struct store_loss {
    int64_t found_ms;
    bool jobs_missing; /* some that it accepted may be unknown to it now */
    char text[1024];   /* what happened, and what was lost */
};

/* Replaces the last. */
MUST_USE int store_loss_write(struct store *store, const struct store_loss *loss,
                              struct error *err);
MUST_USE int store_loss_read(struct store *store, struct store_loss *loss, struct error *err);

static inline bool store_loss_is_recent(const struct store_loss *loss, int64_t now_ms)
{
    return loss->found_ms && now_ms - loss->found_ms < LOSS_SHOWN_MS;
}
