/* terminal.h - puts the caller's terminal back after a command that had no chance to. */
#pragma once

#include <termios.h>

#include "base/file.h"

struct terminal {
    int fd; /* -1 unless this process was in the foreground of one */
    struct termios modes;
};

struct terminal terminal_save(void);
/* Does nothing if the terminal has since gone to a process group that lives. Call it with SIGTTOU
 * blocked. */
void terminal_restore(const struct terminal *terminal);
void terminal_clear(struct terminal *terminal);
#define AUTO_TERMINAL AUTO(terminal_clear)
