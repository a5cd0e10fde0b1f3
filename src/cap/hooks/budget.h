/* budget.h - the accounts that memory on one card is charged to. */
#pragma once
#include <stdbool.h>

#include "cap/hooks/driver.h"

/* A card has several accounts when one job runs inside another. Zero means no limit. */
struct budget {
    uint64_t accounts; /* a bit for each */
};

/* Whether the process has any limit. */
bool budgets_exist(void);

/* These return the driver's status, and leave a zero budget on failure. Do not hold the lock. */
int budget_of_device(int device, struct budget *budget);
int budget_of_current_device(struct budget *budget);
int budget_of_location(struct cuda_location location, struct budget *budget);
int budget_of_nvml_device(struct nvml_device *device, struct budget *budget);

/* The rest need the lock held. */

/* Charges all of the budget's accounts, or none. */
bool budget_charge(struct budget budget, uint64_t bytes);
void budget_credit(struct budget budget, uint64_t bytes);

/* Lowers a card's total and, unless `free_bytes` is NULL, its free memory to the budget. */
void budget_narrow(struct budget budget, uint64_t *total_bytes, uint64_t *free_bytes);

void budgets_forget(void);
