/* allocation.h - this process's allocations, each with what was charged for it.
 *
 * One is charged before the driver is asked, and credited after the driver has freed it, so the
 * account is never below the truth. It is out of the table while it is being freed, since another
 * thread may be given the same address before that call returns.
 *
 * These take the books themselves, and accept the NULL that stands for memory with no limit. */
#pragma once
#include "base/macros.h"
#include "cap/hooks/reserve.h"

enum allocation_kind {
    ALLOCATION_ADDRESS,
    ALLOCATION_ARRAY,
    ALLOCATION_HANDLE,  /* of virtual memory */
    ALLOCATION_MAPPING, /* of such a handle; it is charged nothing */
};

struct allocation {
    enum allocation_kind kind;
    uint64_t key, bytes;
    struct budget budget;
    struct cuda_context *context; /* whose end frees it, or NULL */
    struct reserve *reserve;      /* that it is from, or NULL */
    uint64_t charged_bytes;       /* at first, beyond what that reserve kept */
    struct allocation *backing;   /* a mapping's handle, or NULL */
    size_t references;            /* of a handle: one for each mapping and each release to come */
    uint64_t serial;
    struct allocation *next;
};

/* Charges for `plan`, which has its kind, bytes, budget, and any context or reserve. Returns
 * CUDA's out-of-memory status if there is no room. */
MUST_USE int allocation_begin(struct allocation plan, struct allocation **allocation);

/* The same, for memory of the current context. */
MUST_USE int allocation_begin_here(enum allocation_kind kind, uint64_t bytes,
                                   struct allocation **allocation);

/* For one that turns out to be of another size. False, with nothing changed, if there is no room.
 */
bool allocation_resize(struct allocation *allocation, uint64_t bytes);

/* Files it under `key` if `status` is success, and otherwise takes the charge back. Returns
 * `status`. */
int allocation_settle(struct allocation *allocation, int status, uint64_t key);

/* Takes it out of the table, before the driver is asked to free it. */
struct allocation *allocation_take(enum allocation_kind kind, uint64_t key);

/* Credits it if `status` is success, and otherwise puts it back. Returns `status`. */
int allocation_end(struct allocation *allocation, int status);

/* Adds a reference to a handle, which stays in the table until its last has been dropped. */
struct allocation *allocation_refer(uint64_t handle);
void allocation_drop(struct allocation *handle, size_t references);

/* A mark in time for allocations_end_context. */
uint64_t allocations_mark(void);

/* Credits what a context had before `mark`. A newer one may already have the same address. */
void allocations_end_context(const struct cuda_context *context, uint64_t mark);

/* With the books held. */
void allocations_forget(void);
