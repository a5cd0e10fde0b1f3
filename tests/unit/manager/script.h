/* script.h - runs a manager against a fake executor and clock, from a table of steps.
 *
 * The executor has the hosts a and b, with one card each. The users are ann and bob, the
 * administrator root, and eve, whose name the user database does not give until "names". */
#pragma once
#include <stddef.h>

/* An action is one of these. JSON is written with ' for ".
 *
 * - "USER OP {BODY}": a request. "flags" in the body, such as {'nodes': '2'}, become its "request".
 * - "HOST ID STATE [WORD...]": a host's status. The words are began, ready, refused, a stop cause,
 * or else the reason.
 * - "tick SECONDS": the clock moves on, and then a tick comes.
 * - "restart": a new manager takes up the store.
 * - "restored": the same, and it is told that the store is older than the world.
 * - "proven": the jobs that it then held are found not to have run.
 * - "hangup": the client of the last request goes away.
 * - "store fails" and "store works"; "names"; "start fails"; "clients stop".
 *
 * `expected` lists what follows from it, split by "; ": what the executor is asked, the events, the
 * errors that clients get, and the replies to `wait` and `show`. */
struct step {
    const char *action, *expected;
};

struct script {
    const char *name, *settings;
    struct step steps[16];
};

/* Each runs on a new store in the working directory. */
void scripts_run(const struct script *scripts, size_t count);
