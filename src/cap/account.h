/* account.h - how much of one card a job's processes hold together.
 *
 * It is one page of a shared file, with a slot for each process. Only a slot's process writes to
 * it, so there is no lock that a killed or stopped one could hold against the others. Each has a
 * kernel's lock on its own slot, and a slot that has none is emptied by whoever needs the room.
 *
 * One thread at a time may use an account. */
#pragma once
#include "cap/limit.h"

/* Zero is a closed one. */
struct account {
    const struct limit *limit;
    struct account_page *page; /* NULL if it is this process's alone */
    size_t slot;
    uint64_t own_bytes;
};

/* Returns 0, or an errno if the file cannot be used. The account then counts only this process. */
int account_open(struct account *account, const struct limit *limit);

/* What it held is given back, unless another process still has the mapping from a fork. */
void account_close(struct account *account);

/* False, with nothing changed, if that would pass the limit. */
bool account_charge(struct account *account, uint64_t bytes);
void account_credit(struct account *account, uint64_t bytes);

/* What is left of the limit, once the dead have been cleared. */
uint64_t account_room(struct account *account);
