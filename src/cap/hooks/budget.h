/* budget.h - the accounts that memory on one card is charged to. */
#pragma once
#include <stdbool.h>

#include "cap/hooks/driver.h"

/* A card has several where one job runs inside another. Zero is that of a card with no limit. */
struct budget {
    uint64_t accounts; /* a bit for each */
};

/* Whether the process has any limit. */
bool budgets_exist(void);

/* These return the driver's status, and leave zero if they fail. Do not hold the books. */
int budget_of_device(int device, struct budget *budget);
int budget_of_current_device(struct budget *budget);
int budget_of_location(struct cuda_location location, struct budget *budget);
int budget_of_nvml_device(struct nvml_device *device, struct budget *budget);

/* The rest need the books held. */

/* To all of its accounts, or to none. */
bool budget_charge(struct budget budget, uint64_t bytes);
void budget_credit(struct budget budget, uint64_t bytes);

/* Lowers a card's size, and what is free of it unless that is NULL, to what the budget allows. */
void budget_narrow(struct budget budget, uint64_t *total_bytes, uint64_t *free_bytes);

void budgets_forget(void);
