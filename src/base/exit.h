/* exit.h - how a command ends. */
#pragma once

/* Returns what main should: `status`, or a failure if standard output could not be written. */
int exit_flush(int status);

/* Raises the signal, and dumps no core. Returns only if that signal does not kill. */
void exit_by_signal(int number);

/* The exit code that a shell would give for a status of waitpid. */
int exit_code_of(int wait_status);
