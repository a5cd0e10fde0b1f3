/* gpulotd - holds the queue. */
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/log.h"
#include "base/process.h"
#include "base/program.h"
#include "daemon/daemon.h"
#include "probe/probe.h"

#define OWN_LOG_MAX_BYTES (4 << 20)

static const struct flag_rule flags[] = {
    {"system", NULL, "serve every user of this host from one queue; needs root"},
    {"on-demand", NULL, NULL}, /* given by the client that starts a private daemon */
    {0},
};

static const struct program program = {
    .name = "gpulotd",
    .synopsis = "[--system]",
    .summary = "hold gpulot's queue",
    .details = "It stays in the foreground. gpulot starts a private one by itself.\n",
    .examples = "  sudo gpulotd --system\n"
                "  GPULOT_HOME=/tmp/trial gpulotd\n",
    .version = "gpulotd " GPULOT_VERSION,
    .syntax.options = {flags},
};

/* Whoever first needed a daemon must not find it holding their pipes. */
static void leave_caller(void)
{
    process_close_others();
    int nothing = open("/dev/null", O_RDWR);
    dup2(nothing, STDIN_FILENO);
    dup2(nothing, STDOUT_FILENO);
    if (nothing > STDERR_FILENO)
        close(nothing);
}

static void prepare_process(const struct instance *instance)
{
    AUTO_STRINGS struct strings variables = {0};
    instance_variables(instance, &variables);
    for (size_t i = 0; i < variables.count; i++) {
        char *value = variables.items[i];
        const char *name = strsep(&value, "=");
        setenv(name, value, 1);
    }
    /* A caller's mask is for that one request. Inside another manager's job it is our own. */
    if (!*instance->allocation) {
        unsetenv("CUDA_VISIBLE_DEVICES");
        unsetenv("NVIDIA_VISIBLE_DEVICES");
        unsetenv("ROCR_VISIBLE_DEVICES");
        unsetenv("HIP_VISIBLE_DEVICES");
    }
    /* Nor are its limits and affinity ours. Each job gets those of whoever submitted it. */
    static const int resources[] = {RLIMIT_NOFILE, RLIMIT_CPU, RLIMIT_AS, RLIMIT_DATA,
                                    RLIMIT_FSIZE};
    for (size_t i = 0; i < ARRAY_LEN(resources); i++) {
        struct rlimit limit;
        if (getrlimit(resources[i], &limit) == 0)
            setrlimit(resources[i], &(struct rlimit){limit.rlim_max, limit.rlim_max});
    }
    cpu_set_t all;
    memset(&all, 0xff, sizeof all);
    if (!*instance->allocation && !instance->system)
        sched_setaffinity(0, sizeof all, &all);
    process_set_prompt(true);
    signal(SIGCHLD, SIG_DFL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGHUP, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    umask(077);
}

static void log_to_file(const struct instance *instance)
{
    AUTO_FREE char *path = xasprintf("%s/gpulotd.log", instance->state_folder);
    struct stat status;
    bool long_enough = stat(path, &status) == 0 && status.st_size > OWN_LOG_MAX_BYTES;
    AUTO_CLOSE int fd =
        open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | (long_enough ? O_TRUNC : 0), 0600);
    dup2(fd < 0 ? STDOUT_FILENO : fd, STDERR_FILENO);
    log_with_times();
}

static void tell_systemd(void)
{
    static const char ready[] = "READY=1";
    const char *path = getenv("NOTIFY_SOCKET");
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (!path || strlen(path) >= sizeof address.sun_path)
        return;
    STRING_COPY(address.sun_path, path);
    if (*path == '@')
        *address.sun_path = '\0';
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    sendto(fd, ready, strlen(ready), 0, (struct sockaddr *)&address,
           (socklen_t)(offsetof(struct sockaddr_un, sun_path) + strlen(path)));
}

static int serve(bool system, bool on_demand, struct error *err)
{
    if (system && geteuid() != 0)
        return error_set(err, ERROR_DENIED, "--system needs root, to run jobs as their owners");
    AUTO_INSTANCE struct instance instance = {0};
    if (instance_find(&instance,
                      system      ? INSTANCE_SYSTEM
                      : on_demand ? INSTANCE_PRIVATE
                                  : INSTANCE_AS_CONFIGURED,
                      err) < 0)
        return -1;
    if (instance.system && !system)
        return error_set(err, ERROR_REFUSED,
                         "this host has a system-wide gpulotd; a private one needs GPULOT_HOME");
    if (system && getenv("GPULOT_HOME"))
        log_notice("GPULOT_HOME is for private daemons; the state is in %s", instance.state_folder);
    prepare_process(&instance);
    if (on_demand && chdir("/") < 0)
        return error_errno(err, errno, "cannot enter /");

    AUTO(daemon_close) struct daemon d;
    /* A client that wanted a daemon has one. If that dies too, the client starts another. */
    if (daemon_open(&d, &instance, err) < 0)
        return on_demand && d.state.is_served ? 0 : -1;

    /* Closing the old standard error tells the client that started us that we are ready. */
    AUTO_CLOSE int client = on_demand ? fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0) : -1;
    if (on_demand)
        log_to_file(&instance);
    if (daemon_start(&d, err) < 0) {
        dprintf(client, "gpulotd: %s\n", err->text);
        return -1;
    }
    fd_close(&client);
    if (!on_demand)
        tell_systemd();
    if (instance.host.machine_file)
        log_notice("simulating %s", instance.host.machine_file);
    log_notice("version " GPULOT_VERSION " is listening on %s", instance.socket_path);
    return daemon_serve(&d, err);
}

int main(int argc, char **argv)
{
    probe_child_enter(argc, argv);
    AUTO_ARGUMENTS struct arguments arguments = {0};
    int status = program_start(&program, argv + (argc > 0), &arguments);
    if (status != PROGRAM_CONTINUE)
        return status;
    bool system = option_given(&arguments, "system");
    bool on_demand = option_given(&arguments, "on-demand");
    if (system && on_demand)
        return program_misused(&program, "--on-demand is for a private daemon");
    if (on_demand)
        leave_caller();
    struct error err;
    if (serve(system, on_demand, &err) == 0)
        return 0;
    log_notice("%s", err.text);
    return 1;
}
