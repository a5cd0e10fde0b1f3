/* logind.h - what systemd-logind will do to a job when its owner logs out. */
#pragma once
#include "base/text.h"

/* Adds a warning, with its remedy, if it will. `root` is put before every path that is read: "" on
 * a real system. `cgroup` is the contents of /proc/self/cgroup. */
bool logind_would_kill(const char *root, const char *cgroup, const char *user,
                       struct text *warning);

/* Whether it runs, and removes the shared memory and semaphores of a user who logs out. */
bool logind_removes_ipc(const char *root);

/* It spares the system's own users, and those who linger. */
bool logind_spares_ipc_of(const char *root, const char *user, unsigned uid);

#define REMOVE_IPC_REMEDY                                                                        \
    "install -D -m 644 /usr/share/gpulot/logind.conf /etc/systemd/logind.conf.d/gpulot.conf && " \
    "systemctl kill -s HUP systemd-logind"
