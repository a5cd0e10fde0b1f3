/* command.h - starting a job's command as the supervisor's child. */
#pragma once
#include <signal.h>

#include "api/instance.h"
#include "launch/request.h"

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
    int socket; /* on which the launch request came */
    char **argv;
    sigset_t mask;
    struct sigaction on_child;
};

/* Returns the command's pid, or -1 with errno. A foreground one keeps the caller's terminal,
 * directory and user. With NULL it takes a session, cgroups, user, directory and output files of
 * its own, from the launch request. What goes wrong in the child is written in the status file. */
pid_t command_start(const struct instance *instance, struct launch_request *launch,
                    const struct foreground *foreground);

/* Gives this process that credential for good, if one is present. */
MUST_USE int command_become_user(const struct credential *user, struct error *err);

/* Returns only if the program cannot be executed, with a shell's exit code, having said why. */
int command_execute(const char *program, char *const *argv);
