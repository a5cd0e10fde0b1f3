/* stamp.h - tells a store that is current from one that was lost, replaced or restored.
 *
 * The store has a stamp that changes with every sync. Copies are kept outside it: in the file
 * `store.stamp`, and in a boot note. They are written after the sync, so they are never ahead of a
 * store that has come to no harm. */
#pragma once
#include "api/instance.h"
#include "base/random.h"
#include "store/store.h"

struct stamp {
    char lineage[RANDOM_NAME_SIZE]; /* new whenever the store is found not to be current; or "" */
    int64_t syncs, last_number;
};

enum store_age {
    STORE_CURRENT,
    STORE_LOST,   /* it is empty, and another was here before */
    STORE_OLDER,  /* it lacks what is known to have happened */
    STORE_COPIED, /* it is a copy of its file, and nothing shows whether it is the last */
};

struct store_verdict {
    enum store_age age;
    struct stamp stamp;  /* the store's own */
    int64_t last_number; /* the next job's must be above this */
};

/* `store` is NULL if there is none. */
MUST_USE int stamp_judge(const struct instance *instance, struct store *store,
                         struct store_verdict *verdict, struct error *err);

/* Adds what has happened to a store that is not current. */
void stamp_explain(const struct instance *instance, const struct store_verdict *verdict,
                   struct text *words);

/* Advances the stamp, and writes it into the store. Sync that next, and only then copy it. */
MUST_USE int stamp_advance(struct stamp *stamp, struct store *store, struct error *err);
void stamp_copy_to_note(const struct stamp *stamp, const struct instance *instance);
void stamp_copy_to_file(const struct stamp *stamp, const struct instance *instance);

/* Has the store remember which file it is in. */
MUST_USE int stamp_note_file(const struct instance *instance, struct store *store,
                             struct error *err);

/* The caller frees it. */
char *store_path(const struct instance *instance);
