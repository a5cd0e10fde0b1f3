/* history.h - removes ended jobs and their logs, as the settings say. */
#pragma once
#include "manager/manager.h"

/* Call at each tick. It does a bounded amount of work, and only now and then. */
void history_prune(struct manager *m);
