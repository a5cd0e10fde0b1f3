/* command.h - starting a job's command as the supervisor's child. */
#pragma once
#include <signal.h>

#include "api/instance.h"
#include "launch/order.h"

/* The exit statuses of `gpulot run` that are not the command's own. */
enum {
    EXIT_NO_ROOM = 75,
    EXIT_TIME_LIMIT = 124,
    EXIT_REFUSED = 125,
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
};

/* What a foreground command gets from `gpulot run`, the supervisor's parent. */
struct foreground {
    pid_t client;
    int socket; /* on which the order came */
    char **argv;
    sigset_t mask;
    struct sigaction on_child;
};

/* Returns the command's pid, or -1 with errno. A foreground one keeps the caller's terminal,
 * directory and user. With NULL it takes a session, cgroups, user, directory and output files of
 * its own, from the order. What goes wrong in the child is written in the record. */
pid_t command_start(const struct instance *instance, struct message *order,
                    const struct foreground *foreground);

/* Gives this process, for good, the "uid", "gid" and "groups" of `user`, unless that is NULL. */
MUST_USE int command_become_user(const json_t *user, struct error *err);
