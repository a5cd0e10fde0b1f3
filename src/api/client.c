#include "api/client.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/environment.h"
#include "base/file.h"

#define SYSTEM_WAIT_MS 10000
#define START_WAIT_MS 60000
#define RETRY_MS 5
/* After so long with no reply, the daemon is asked whether it is there at all. */
#define QUIET_MS 5000
#define ANSWER_WAIT_MS 15000

/* A daemon that accepts or reads nothing must not keep us for ever. */
static int dial(const struct sockaddr_un *address)
{
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct timeval patience = {.tv_sec = ANSWER_WAIT_MS / 1000};
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience) < 0 ||
        TEMP_FAILURE_RETRY(connect(fd, (const struct sockaddr *)address, sizeof *address)) < 0)
        return -1;
    return fd_take(&fd);
}

int client_connect(const struct instance *instance, struct error *err)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    STRING_COPY(address.sun_path, instance->socket_path);
    AUTO_CLOSE int fd = dial(&address);
    if (fd < 0 && errno == EAGAIN)
        return error_set(err, ERROR_BUSY, "the gpulotd on %s accepts no client",
                         instance->socket_path);
    if (fd < 0)
        return error_errno(err, errno, "%s", instance->socket_path);
    struct ucred peer;
    socklen_t size = sizeof peer;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0)
        return error_errno(err, errno, "%s", instance->socket_path);
    if (peer.uid != (instance->system ? 0 : geteuid()))
        return error_set(err, ERROR_DENIED, "%s is served by another user (uid %u)",
                         instance->socket_path, peer.uid);
    return fd_take(&fd);
}

/* The daemon moves to the root folder, and its probe must still find the same libraries. */
static void add_library_path(struct strings *changes)
{
    const char *path = getenv("LD_LIBRARY_PATH");
    if (!path || !*path)
        return;
    AUTO_STRINGS struct strings folders = {0};
    strings_split(&folders, path, ':');
    AUTO_TEXT struct text absolute = {0};
    for (size_t i = 0; i < folders.count; i++) {
        const char *given = folders.items[i];
        AUTO_FREE char *folder = *given == '$' ? xstrdup(given) : path_absolute(given);
        text_addf(&absolute, "%s%s", i ? ":" : "", folder);
    }
    strings_addf(changes, "LD_LIBRARY_PATH=%s", text_get(&absolute));
}

static _Noreturn void become_daemon(const struct instance *instance, int report_fd)
{
    AUTO_STRINGS struct strings changes = {0};
    instance_variables(instance, &changes);
    add_library_path(&changes);
    strings_addf(&changes, MANAGER_VARIABLE "=%s", instance->key);
    strings_add(&changes, "GPULOT_JOB_TOKEN");
    AUTO_TEXT struct text environment = {0};
    environment_capture(&environment);
    environment_change(&environment, &changes);

    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    dup2(report_fd, STDERR_FILENO);
    AUTO_FREE char *program = path_beside_program("gpulotd");
    execve(program, (char *[]){program, "--on-demand", NULL}, environment_vector(&environment));
    dprintf(STDERR_FILENO, "%s: %s", program, strerror(errno));
    _exit(1);
}

/* The daemon closes its standard error once it is listening, or says there why it cannot. */
static int start_daemon(const struct instance *instance, struct error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_errno(err, errno, "cannot start gpulotd");
    AUTO_CLOSE int from_daemon = ends[0], to_client = ends[1];
    pid_t middle = fork();
    if (middle < 0)
        return error_errno(err, errno, "cannot start gpulotd");
    if (middle == 0) {
        setsid();
        if (fork() == 0)
            become_daemon(instance, to_client);
        _exit(0);
    }
    fd_close(&to_client);
    waitpid(middle, NULL, 0);
    if (TEMP_FAILURE_RETRY(
            poll(&(struct pollfd){from_daemon, .events = POLLIN}, 1, START_WAIT_MS)) == 0)
        return error_set(err, ERROR_SYSTEM,
                         "gpulotd has not come up in %d s; is %s on a file system that hangs?",
                         START_WAIT_MS / 1000, instance->state_folder);
    AUTO_TEXT struct text complaint = {0};
    if (fd_read_all(from_daemon, 1 << 16, &complaint, err) < 0)
        return error_wrap(err, "cannot start gpulotd");
    return complaint.length ? error_set(err, ERROR_SYSTEM, "%s", string_trim(complaint.data)) : 0;
}

static bool nobody_listens(const struct error *err)
{
    return err->kind == ERROR_CLOSED || err->kind == ERROR_NOT_FOUND;
}

/* Of many clients that find no daemon, one starts it and the rest wait. */
static int reach_private(const struct instance *instance, struct error *err)
{
    if (instance_make_socket_folder(instance, err) < 0)
        return -1;
    AUTO_CLOSE int folder = open(instance->socket_folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    for (int64_t end_ms = clock_steady_ms() + START_WAIT_MS; clock_steady_ms() < end_ms;) {
        bool our_turn = flock(folder, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
        int fd = client_connect(instance, err);
        if (fd >= 0 || !nobody_listens(err))
            return fd;
        struct error start_err = {0};
        bool complained = our_turn && start_daemon(instance, &start_err) < 0;
        fd = client_connect(instance, err);
        if (fd >= 0)
            return fd;
        if (complained)
            return error_set(err, ERROR_SYSTEM, "%s", start_err.text);
        clock_sleep_ms(our_turn ? RETRY_MS * 20 : RETRY_MS);
    }
    return error_set(err, ERROR_SYSTEM, "gpulotd does not start; see %s/gpulotd.log",
                     instance->state_folder);
}

static int reach_system(const struct instance *instance, struct error *err)
{
    for (int64_t end_ms = clock_steady_ms() + SYSTEM_WAIT_MS; clock_steady_ms() < end_ms;) {
        clock_sleep_ms(RETRY_MS * 10);
        int fd = client_connect(instance, err);
        if (fd >= 0 || !nobody_listens(err))
            return fd;
    }
    return error_set(err, ERROR_CLOSED,
                     "this host has a system-wide gpulotd, and it is not answering on %s; an "
                     "administrator can run 'systemctl start gpulotd'",
                     instance->socket_path);
}

int client_reach(const struct instance *instance, struct error *err)
{
    int fd = client_connect(instance, err);
    if (fd >= 0 || (instance->system && !nobody_listens(err)))
        return fd;
    return instance->system ? reach_system(instance, err) : reach_private(instance, err);
}

struct process client_daemon(int socket)
{
    struct ucred peer = {0};
    getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    return process_identify(peer.pid);
}

static int fail_unanswered(int socket, struct error *err)
{
    struct process daemon = client_daemon(socket);
    return error_set(err, ERROR_BUSY,
                     "gpulotd (pid %d) %s; 'gpulot daemon stop' ends it, and running jobs go on",
                     daemon.pid, process_stopped(daemon) ? "is suspended" : "does not answer");
}

int client_send(int socket, struct message *request, struct error *err)
{
    if (!json_object_get(request->body, "api"))
        json_object_set_new(request->body, "api", json_integer(1));
    if (message_send(socket, request, err) == 0)
        return 0;
    return err && err->kind == ERROR_BUSY ? fail_unanswered(socket, err) : -1;
}

/* Asks on a second connection. Any word on either will do, and so will a refusal. */
static bool daemon_answers(int socket)
{
    struct sockaddr_un address = {0};
    getpeername(socket, (struct sockaddr *)&address, &(socklen_t){sizeof address});
    if (process_stopped(client_daemon(socket)))
        return false;
    AUTO_CLOSE int second = dial(&address);
    if (second < 0)
        return errno != EAGAIN;
    AUTO_MESSAGE struct message ping = {.body = json_pack("{ss}", "op", "daemon")};
    struct pollfd both[] = {{socket, .events = POLLIN}, {second, .events = POLLIN}};
    IGNORE(client_send(second, &ping, NULL));
    return TEMP_FAILURE_RETRY(poll(both, ARRAY_LEN(both), ANSWER_WAIT_MS)) != 0;
}

int client_await(int socket, struct error *err)
{
    struct pollfd reply = {socket, .events = POLLIN};
    for (int quiet_ms = QUIET_MS; TEMP_FAILURE_RETRY(poll(&reply, 1, quiet_ms)) == 0;
         quiet_ms = 2 * QUIET_MS) {
        if (!daemon_answers(socket))
            return fail_unanswered(socket, err);
    }
    return 0;
}

int client_call(int socket, struct message *request, struct message *reply, struct error *err)
{
    /* If the daemon has hung up, receiving finds its reason. */
    if ((client_send(socket, request, err) < 0 && err->kind != ERROR_CLOSED) ||
        client_await(socket, err) < 0)
        return -1;
    return client_receive(socket, reply, err);
}

bool client_pause_if_told(const struct message *reply)
{
    if (!json_get_bool(reply->body, "retry"))
        return false;
    clock_sleep_ms(500 + getpid() % 500); /* so that a crowd does not come back all at once */
    return true;
}

int client_receive(int socket, struct message *reply, struct error *err)
{
    return message_receive(socket, reply, err) < 0 ? -1 : error_from_json(reply->body, err);
}
