#include "launch/terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

struct terminal terminal_save(void)
{
    struct terminal terminal = {.fd = open("/dev/tty", O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC)};
    if (terminal.fd >= 0 &&
        (tcgetpgrp(terminal.fd) != getpgrp() || tcgetattr(terminal.fd, &terminal.modes) < 0))
        fd_close(&terminal.fd);
    return terminal;
}

void terminal_restore(const struct terminal *terminal)
{
    pid_t holder = terminal->fd < 0 ? -1 : tcgetpgrp(terminal->fd);
    if (holder < 0 || (holder != getpgrp() && (kill(-holder, 0) == 0 || errno != ESRCH)))
        return;
    tcsetpgrp(terminal->fd, getpgrp());
    tcsetattr(terminal->fd, TCSANOW, &terminal->modes);
}

void terminal_clear(struct terminal *terminal)
{
    fd_close(&terminal->fd);
}
