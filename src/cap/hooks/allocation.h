/* allocation.h - this process's allocations, each with what was charged for it.
 *
 * Memory is charged before the driver allocates it and credited after the driver frees it, so an
 * account never undercounts. An allocation leaves the table before it is freed, since another
 * thread may be given the same address before the free returns.
 *
 * These functions take the lock themselves. A NULL allocation stands for memory with no limit. */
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
    struct cuda_context *context; /* destroying this frees the memory; or NULL */
    struct reserve *reserve;      /* of the pool that it came from, or NULL */
    uint64_t charged_bytes;       /* the initial charge, beyond what the reserve supplied */
    struct allocation *backing;   /* a mapping's handle, or NULL */
    size_t references;            /* of a handle: one for each mapping and each release to come */
    uint64_t serial;
    struct allocation *next;
};

/* Charges for the memory that `plan` describes. Returns CUDA's out-of-memory if it does not fit. */
MUST_USE int allocation_begin(struct allocation plan, struct allocation **allocation);

/* The same, for memory of the current context. */
MUST_USE int allocation_begin_here(enum allocation_kind kind, uint64_t bytes,
                                   struct allocation **allocation);

/* Corrects an allocation's size. False, with nothing changed, if there is no room. */
bool allocation_resize(struct allocation *allocation, uint64_t bytes);

/* Stores the allocation under `key` on success, and otherwise refunds it. Returns `status`. */
int allocation_settle(struct allocation *allocation, int status, uint64_t key);

/* Removes the allocation from the table, before the driver is asked to free it. */
struct allocation *allocation_take(enum allocation_kind kind, uint64_t key);

/* Credits the allocation on success, and otherwise puts it back. Returns `status`. */
int allocation_end(struct allocation *allocation, int status);

/* Adds a reference to a handle, which stays in the table until its last has been dropped. */
struct allocation *allocation_refer(uint64_t handle);
void allocation_drop(struct allocation *handle, size_t references);

/* A mark in time for allocations_end_context. */
uint64_t allocations_mark(void);

/* Credits a context's allocations from before `mark`. A newer context may have the same address. */
void allocations_end_context(const struct cuda_context *context, uint64_t mark);

/* Call with the lock held. */
void allocations_forget(void);
