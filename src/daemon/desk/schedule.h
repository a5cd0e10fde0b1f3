/* schedule.h - giving each queue its turn, and telling waiting clients what they wait for. */
#pragma once
#include "daemon/daemon.h"

/* There must have been a reading. */
void schedule_take_turns(struct daemon *d);

/* Whether any job waits for something that may change without our being told. */
bool schedule_has_work(const struct daemon *d);
