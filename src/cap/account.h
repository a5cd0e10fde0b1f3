/* account.h - how much of one card a job's processes hold together. Not thread-safe.
 *
 * An account is one page of a shared file, with a slot for each process. A process writes only its
 * own slot, so a killed or stopped process cannot block the others. Each process holds a file lock
 * on its slot; any process that needs room may empty an unlocked slot. */
#pragma once
#include "cap/limit.h"

/* Zero is a closed account. */
struct account {
    const struct limit *limit;
    struct account_page *page; /* NULL if only this process is counted */
    size_t slot;
    uint64_t own_bytes;
};

/* Returns 0, or an errno if the file cannot be used. The account then counts only this process. */
int account_open(struct account *account, const struct limit *limit);

/* Releases this process's slot, unless a forked process still has the mapping. */
void account_close(struct account *account);

/* False, with nothing changed, if the charge would exceed the limit. */
bool account_charge(struct account *account, uint64_t bytes);
void account_credit(struct account *account, uint64_t bytes);

/* What is left of the limit, after emptying the slots of dead processes. */
uint64_t account_room(struct account *account);
