/* gpulot-supervisor - forks a supervisor for each launch request that gpulotd sends on standard
 * input. It exits when the daemon does, and the supervisors go on. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/program.h"
#include "launch/output.h"
#include "launch/process_table.h"
#include "launch/supervisor.h"

static const struct flag_rule flags[] = {{"private", NULL, NULL}, {"system", NULL, NULL}, {0}};

static const struct program program = {
    .name = "gpulot-supervisor",
    .synopsis = "--private | --system",
    .summary = "keep a job's time limit, and end its whole process tree",
    .details = "Only gpulotd starts this program.\n",
    .examples = "  ps -fH -C gpulot-supervisor\n",
    .syntax.options = {flags},
};

static void reset_signals(void)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    for (int signal = 1; signal < NSIG; signal++)
        sigaction(signal, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL, .sa_flags = SA_NOCLDWAIT}, NULL);
}

/* It writes with the owner's rights and quota, but keeps our real uid, so that they cannot end it.
 */
static _Noreturn void become_copier(struct launch_request *launch, int control)
{
    prctl(PR_SET_NAME, "gpulot-output");
    int result = launch->credential.present ? seteuid(launch->credential.uid) : 0;
    launch_request_clear(launch);
    if (result == 0)
        output_copy(control);
    else
        close(control);
    wait(NULL);
    _exit(0);
}

/* Returns only in a child, which is the supervisor. As its parent, the copier is no part of the
 * job's tree. */
static void start_copier(struct launch_request *launch)
{
    int ends[2];
    pid_t child = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0 ? -1 : fork();
    if (child < 0) {
        struct error err;
        error_errno(&err, errno, "cannot start a process");
        status_file_problem(launch_status_fd(launch), err.text);
        _exit(EXIT_REFUSED);
    }
    close(ends[child ? 1 : 0]);
    if (child)
        become_copier(launch, ends[0]);
    launch->copier = ends[1];
    setpgid(0, 0);
}

/* Writes to `taken` once it has read a whole request. */
static _Noreturn void become_supervisor(const struct instance *instance, int taken)
{
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    struct message message = {0};
    if (message_receive(STDIN_FILENO, &message, NULL) < 0 || !message.fd_count)
        _exit(0);
    setpgid(0, 0); /* until now it is ended with the launcher */
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    IGNORE(write(taken, "", 1));
    close(taken);
    supervisor_leave_streams();
    dup2(STDOUT_FILENO, STDERR_FILENO);
    struct launch_request launch;
    launch_request_decode(&message, &launch);
    start_copier(&launch);
    supervise(instance, &launch, NULL);
}

/* False if the daemon has gone, or the supervisor died with a request half read. */
static bool serve_one_request(const struct instance *instance)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return false;
    AUTO_CLOSE int heard = ends[0];
    if (fork() == 0) {
        fd_close(&heard);
        become_supervisor(instance, ends[1]);
    }
    close(ends[1]);
    return read(heard, &(char){0}, 1) == 1;
}

int main(int argc, char **argv)
{
    AUTO_ARGUMENTS struct arguments arguments = {0};
    int status = program_start(&program, argv + (argc > 0), &arguments);
    if (status != PROGRAM_CONTINUE)
        return status;
    if (arguments.option_count != 1)
        return program_misused(&program, "only gpulotd starts this program");
    struct error err;
    bool system = option_given(&arguments, "system");
    log_with_times();
    setsid();
    process_set_prompt(false);
    reset_signals();
    process_table_share();
    AUTO_INSTANCE struct instance instance = {0};
    if (instance_find(&instance, system ? INSTANCE_SYSTEM : INSTANCE_PRIVATE, &err) < 0) {
        log_notice("%s", err.text);
        return 1;
    }
    /* By its first request the daemon has moved us to the cgroup that supervisors must inherit. */
    poll(&(struct pollfd){STDIN_FILENO, .events = POLLIN}, 1, -1);
    while (serve_one_request(&instance))
        ;
    return 0;
}
