/* command.h - turning a supervisor's child into the job's command. */
#pragma once
#include "api/site.h"
#include "launch/order.h"

/* The exit statuses of `gpulot run` that are not the command's own. */
enum {
    EXIT_NO_ROOM = 75,
    EXIT_TIME_LIMIT = 124,
    EXIT_REFUSED = 125,
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
};

/* Keeps the caller's terminal, directory and user. */
_Noreturn void command_exec_foreground(const struct site *site, struct message *order, char **argv);

/* Takes a session, cgroups, user, directory and output files of its own, from the order. */
_Noreturn void command_exec_background(struct message *order);
