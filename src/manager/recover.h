/* recover.h - brings stored submissions into memory. manager_recover is here too. */
#pragma once

#include "manager/manager.h"

/* Loads a submission whose jobs have all ended. Retire it unless one of them is queued again. */
struct submission *submission_load(struct manager *m, int64_t number, struct error *err);
