#include "launch/command.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "api/client.h"
#include "base/alloc.h"
#include "base/environment.h"
#include "base/file.h"
#include "base/log.h"
#include "launch/record.h"
#include "launch/variables.h"

/* Above the descriptors that scripts name. */
#define FIRST_CLAIM_FD 200

static _Noreturn void give_up(const struct message *order, const struct error *err, int status)
{
    record_problem(order_record_fd(order), err->text);
    log_notice("%s", err->text);
    _exit(status);
}

/* The job's own processes hold its claims too, so that these outlast even the death of both the
 * daemon and the supervisor. */
static void inherit_claims(const struct message *order)
{
    for (size_t i = 1; i < order->fd_count; i++) {
        if (fcntl(order->fds[i], F_DUPFD, FIRST_CLAIM_FD) < 0)
            fcntl(order->fds[i], F_SETFD, 0);
    }
}

static _Noreturn void exec_command(const struct message *order, char **argv, char **environment)
{
    inherit_claims(order);
    environ = environment; /* for the job's own PATH */
    execvp(argv[0], argv);

    struct error err;
    int status = errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
    if (status == EXIT_NOT_FOUND && strpbrk(argv[0], " ="))
        error_set(&err, ERROR_NOT_FOUND,
                  "%.200s: command not found; no shell reads it, unless you write sh -c '...'",
                  argv[0]);
    else if (status == EXIT_NOT_FOUND && !strchr(argv[0], '/'))
        error_set(&err, ERROR_NOT_FOUND, "%s: command not found", argv[0]);
    else
        error_errno(&err, errno, "%s", argv[0]);
    give_up(order, &err, status);
}

static int ask_to_join(const struct instance *instance, const struct message *order,
                       struct error *err)
{
    AUTO_MESSAGE struct message reply = {0},
                                request = {.body =
                                               json_pack("{ss ss}", "op", "join", "id",
                                                         json_get_string(order->body, "id", ""))};
    do {
        AUTO_CLOSE int daemon = client_reach(instance, err);
        if (daemon < 0)
            return -1;
        if (client_send(daemon, &request, err) == 0 && client_receive(daemon, &reply, err) == 0)
            return 0;
    } while (err->kind == ERROR_CLOSED);
    return -1;
}

static void prepare_foreground(const struct instance *instance, const struct message *order,
                               const struct foreground *foreground)
{
    struct error err;
    if (record_command(order_record_fd(order), &err) < 0 ||
        (json_get_bool(order->body, "join") && ask_to_join(instance, order, &err) < 0))
        give_up(order, &err, EXIT_REFUSED);
    sigaction(SIGCHLD, &foreground->on_child, NULL);
    sigprocmask(SIG_SETMASK, &foreground->mask, NULL);
}

static int join_cgroups(const json_t *body, struct error *err)
{
    const json_t *files = json_object_get(body, "cgroups");
    for (size_t i = 0; i < json_array_size(files); i++) {
        AUTO_FREE char *file = json_to_bytes(json_array_get(files, i));
        if (file_write(file, "0", err) < 0)
            return -1;
    }
    return 0;
}

/* The log is in the daemon's own folder, where no user can plant a link. */
static int open_log(const json_t *body, struct error *err)
{
    AUTO_FREE char *path = json_get_bytes(body, "log");
    const json_t *user = json_object_get(body, "user");
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (fd < 0 || (user && fchown(fd, (uid_t)json_get_integer(user, "uid", 0),
                                  (gid_t)json_get_integer(user, "gid", 0)) < 0))
        return error_errno(err, errno, "%s", path);
    dup2(fd, STDOUT_FILENO);
    dup2(fd, STDERR_FILENO);
    return 0;
}

int command_become_user(const json_t *user, struct error *err)
{
    if (!user)
        return 0;
    const json_t *listed = json_object_get(user, "groups");
    size_t count = json_array_size(listed);
    AUTO_FREE gid_t *groups = xcalloc(count, sizeof *groups);
    for (size_t i = 0; i < count; i++)
        groups[i] = (gid_t)json_integer_value(json_array_get(listed, i));
    uid_t uid = (uid_t)json_get_integer(user, "uid", UNKNOWN);
    if (setgroups(count, groups) < 0 || setgid((gid_t)json_get_integer(user, "gid", UNKNOWN)) < 0 ||
        setuid(uid) < 0)
        return error_errno(err, errno, "cannot become user %u", uid);
    return 0;
}

static int redirect(const json_t *body, const char *key, int first, int last, struct error *err)
{
    AUTO_FREE char *path = json_get_bytes(body, key);
    if (!path)
        return 0;
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_NOCTTY | O_CLOEXEC, 0666);
    if (fd < 0)
        return error_errno(err, errno, "cannot write to %s", path);
    for (int target = first; target <= last; target++)
        dup2(fd, target);
    return 0;
}

static int hand_over_manifest(const json_t *manifest, struct error *err)
{
    if (!manifest)
        return 0;
    AUTO_FREE char *text = json_compact(manifest);
    AUTO_CLOSE int fd = memfd_create("manifest", MFD_CLOEXEC);
    if (fd < 0 || fd_write_all(fd, text, strlen(text), NULL) < 0 || lseek(fd, 0, SEEK_SET) < 0 ||
        dup2(fd, STDIN_FILENO) < 0)
        return error_errno(err, errno, "cannot hand over the job's manifest");
    return 0;
}

static void prepare_background(const struct message *order)
{
    struct error err;
    setsid();
    /* Up to record_command a failure is the host's, and the job goes back to the queue. */
    if (join_cgroups(order->body, &err) < 0 || open_log(order->body, &err) < 0)
        give_up(order, &err, EXIT_REFUSED);
    if (record_command(order_record_fd(order), &err) < 0)
        give_up(order, &err, EXIT_REFUSED);

    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    if (command_become_user(json_object_get(order->body, "user"), &err) < 0 ||
        hand_over_manifest(json_object_get(order->body, "manifest"), &err) < 0 ||
        caller_restore(json_object_get(order->body, "caller"), &err) < 0 ||
        redirect(order->body, "output", STDOUT_FILENO, STDERR_FILENO, &err) < 0 ||
        redirect(order->body, "error", STDERR_FILENO, STDERR_FILENO, &err) < 0)
        give_up(order, &err, EXIT_REFUSED);
}

pid_t command_start(const struct instance *instance, struct message *order,
                    const struct foreground *foreground)
{
    pid_t child = fork();
    if (child != 0)
        return child;
    struct strings changes = {0}, argv = {0};
    json_to_strings(json_object_get(order->body, "variables"), &changes);
    json_to_strings(json_object_get(order->body, "argv"), &argv);
    variables_apply(&order->attachment, &changes);
    if (foreground)
        prepare_foreground(instance, order, foreground);
    else
        prepare_background(order);
    exec_command(order, foreground ? foreground->argv : argv.items,
                 environment_vector(&order->attachment));
}
