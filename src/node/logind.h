/* logind.h - whether systemd-logind will end this daemon's jobs when their owner logs out. */
#pragma once
#include "base/text.h"

/* Adds a warning, with its remedy, if it will. `root` is put before every path that is read: "" on
 * a real system. `cgroup` is the contents of /proc/self/cgroup. */
bool logind_would_kill(const char *root, const char *cgroup, const char *user,
                       struct text *warning);
