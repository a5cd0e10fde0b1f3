/* gpulot-supervisor - forks one supervisor for each order that gpulotd sends on standard input.
 *
 * A fork of this small process is several times quicker than a fork or an exec from the daemon. It
 * exits when the daemon does, and the supervisors go on. */
#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "launch/supervisor.h"

static void reset_signals(void)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    for (int signal = 1; signal < NSIG; signal++)
        sigaction(signal, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL, .sa_flags = SA_NOCLDWAIT}, NULL);
}

static _Noreturn void become_supervisor(const struct site *site, struct message *order)
{
    setsid();
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    supervisor_leave_streams();
    dup2(STDOUT_FILENO, STDERR_FILENO);
    supervise(site, order, NULL);
}

int main(int argc, char **argv)
{
    struct error err;
    bool system = argc == 2 && string_equal(argv[1], "--system");
    if (!system && (argc != 2 || !string_equal(argv[1], "--private"))) {
        log_notice("only gpulotd starts this program");
        return 2;
    }
    log_with_times();
    reset_signals();
    AUTO_SITE struct site site = {0};
    if (site_find(&site, system ? SITE_SYSTEM : SITE_PRIVATE, &err) < 0) {
        log_notice("%s", err.text);
        return 1;
    }
    for (;;) {
        AUTO_MESSAGE struct message order = {0};
        if (message_receive(STDIN_FILENO, &order, &err) < 0)
            return err.kind != ERROR_CLOSED;
        pid_t child = order.fd_count ? fork() : -1;
        if (child == 0)
            become_supervisor(&site, &order);
        if (child < 0 && order.fd_count)
            record_problem(order_record_fd(&order), "cannot start a process");
    }
}
