/* backlog.h - measures how much waits in the manager's queue. */
#pragma once
#include "job/backlog.h"
#include "manager/manager.h"

struct backlog *backlog_measure(struct manager *m);
