#include "launch/command.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <libgen.h>
#include <poll.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "api/client.h"
#include "base/alloc.h"
#include "base/environment.h"
#include "base/file.h"
#include "base/log.h"
#include "launch/caller.h"
#include "launch/job_folder.h"
#include "launch/output.h"
#include "launch/status_file.h"
#include "launch/variables.h"

/* Above the descriptors that scripts name. */
#define FIRST_CLAIM_FD 200
#define BASH "/bin/bash"

static _Noreturn void give_up(const struct launch_request *launch, const struct error *err,
                              int status)
{
    status_file_problem(launch_status_fd(launch), err->text);
    log_notice("%s", err->text);
    _exit(status);
}

/* The manager may try the job on another host, or here again later. */
static _Noreturn void give_up_at(const struct launch_request *launch, enum start_obstacle obstacle,
                                 const struct error *err, int status)
{
    status_file_obstacle(launch_status_fd(launch), obstacle);
    give_up(launch, err, status);
}

/* The job's own processes hold its claims too, so that these outlast even the death of both the
 * daemon and the supervisor. */
static void inherit_claims(const struct launch_request *launch)
{
    for (size_t i = 1; i < launch->fd_count; i++) {
        if (fcntl(launch->fds[i], F_DUPFD, FIRST_CLAIM_FD) < 0)
            fcntl(launch->fds[i], F_SETFD, 0);
    }
}

/* Debian's sh drops variables whose names it could not hold, such as exported functions. Under the
 * name sh, bash is a POSIX shell that hands them on. */
static const char *program_of(const struct launch_request *launch, char **argv, char **environment)
{
    for (; launch->is_line && *environment; environment++) {
        if (!environment_has_shell_name(*environment) && access(BASH, X_OK) == 0)
            return BASH;
    }
    return argv[0];
}

static _Noreturn void exec_command(const struct launch_request *launch, char **argv,
                                   char **environment)
{
    inherit_claims(launch);
    environ = environment; /* for the job's own PATH */
    execvp(program_of(launch, argv, environment), argv);

    struct error err;
    int errnum = errno, status = errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
    if (status == EXIT_NOT_FOUND && strpbrk(argv[0], " ="))
        error_set(&err, ERROR_NOT_FOUND,
                  "%.200s: command not found; no shell reads it, unless you write sh -c '...'",
                  argv[0]);
    else if (status == EXIT_NOT_FOUND && !strchr(argv[0], '/'))
        error_set(&err, ERROR_NOT_FOUND, "%s: command not found", argv[0]);
    else
        error_errno(&err, errnum, "%s", argv[0]);
    errno = errnum;
    enum start_obstacle obstacle = caller_judge_failure(argv[0], &err);
    give_up_at(launch, obstacle, &err, status);
}

static int ask_to_join(const struct instance *instance, const struct launch_request *launch,
                       struct error *err)
{
    AUTO_MESSAGE struct message request = {
        .body = json_pack("{ss ss}", "op", "join", "id", launch->id.text)};
    for (;;) {
        AUTO_MESSAGE struct message reply = {0};
        AUTO_CLOSE int daemon = client_reach(instance, err);
        if (daemon < 0)
            return -1;
        if (client_call(daemon, &request, &reply, err) == 0)
            return 0;
        if (err->kind != ERROR_CLOSED && !client_pause_if_told(&reply))
            return -1;
    }
}

/* The caller's limit on the size of files may be too low for this, and must not end the job. */
static void write_context(const struct launch_request *launch, const char *directory)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur > 2 * MESSAGE_MAX_BYTES)
        status_file_write_context(launch_status_fd(launch), directory ? directory : "/",
                                  &launch->environment);
}

static void prepare_foreground(const struct instance *instance, const struct launch_request *launch,
                               const struct foreground *foreground)
{
    struct error err;
    AUTO_FREE char *directory = getcwd(NULL, 0);
    write_context(launch, directory);
    if (status_file_command(launch_status_fd(launch), &err) < 0 ||
        (launch->joins_cgroup && ask_to_join(instance, launch, &err) < 0) ||
        (launch->folder && job_folder_make(launch->folder, &err) < 0))
        give_up(launch, &err, EXIT_REFUSED);
    sigaction(SIGCHLD, &foreground->on_child, NULL);
    sigprocmask(SIG_SETMASK, &foreground->mask, NULL);
}

static int join_cgroups(const struct strings *files, struct error *err)
{
    for (size_t i = 0; i < files->count; i++) {
        if (file_write(files->items[i], "0", err) < 0)
            return -1;
    }
    return 0;
}

/* The log is in the daemon's own folder, where no user can plant a link. */
static int open_log(const char *path, const struct credential *user, struct error *err)
{
    /* Another user's log is never handed on, whatever has gone wrong with the ids. */
    struct stat status;
    AUTO_FREE char *aside = xasprintf("%s.%d", path, getpid());
    if (user->present && lstat(path, &status) == 0 && status.st_size &&
        status.st_uid != user->uid && rename(path, aside) < 0)
        return error_errno(err, errno, "%s is another user's", path);
    AUTO_CLOSE int fd = open(path, O_RDWR | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (fd < 0 || (user->present && fchown(fd, user->uid, user->gid) < 0))
        return error_errno(err, errno, "%s", path);
    dup2(fd, STDOUT_FILENO);
    dup2(fd, STDERR_FILENO);
    return 0;
}

int command_become_user(const struct credential *user, struct error *err)
{
    if (user->present && (setgroups(user->group_count, user->groups) < 0 || setgid(user->gid) < 0 ||
                          setuid(user->uid) < 0))
        return error_errno(err, errno, "cannot become user %u", user->uid);
    return 0;
}

static void redirect(const struct launch_request *launch, const char *path, int first, int last)
{
    if (!path)
        return;
    AUTO_FREE char *folder = xstrdup(path);
    if (launch->makes_folders)
        IGNORE(folder_make(dirname(folder), 0777, NULL));
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_NOCTTY | O_CLOEXEC, 0666);
    if (fd < 0) {
        struct error err;
        error_errno(&err, errno, "cannot write to %s", path);
        enum start_obstacle obstacle = caller_judge_failure(path, &err);
        give_up_at(launch, obstacle, &err, EXIT_REFUSED);
    }
    for (int target = first; target <= last; target++)
        dup2(fd, target);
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

static void prepare_background(const struct launch_request *launch)
{
    struct error err;
    setsid();
    /* Up to status_file_command a failure is the host's, and the job goes back to the queue. */
    if (join_cgroups(&launch->cgroup_files, &err) < 0 ||
        open_log(launch->log, &launch->credential, &err) < 0)
        give_up(launch, &err, EXIT_REFUSED);
    AUTO_CLOSE int log = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    write_context(launch, launch->attrs.directory);
    if (status_file_command(launch_status_fd(launch), &err) < 0)
        give_up(launch, &err, EXIT_REFUSED);

    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    if (command_become_user(&launch->credential, &err) < 0 ||
        hand_over_manifest(launch->manifest, &err) < 0)
        give_up(launch, &err, EXIT_REFUSED);
    if (launch->folder && job_folder_make(launch->folder, &err) < 0)
        give_up_at(launch, OBSTACLE_PASSING, &err, EXIT_REFUSED);
    caller_restore(&launch->attrs);
    enum start_obstacle obstacle = caller_enter_directory(&launch->attrs, &err);
    if (obstacle)
        give_up_at(launch, obstacle, &err, EXIT_REFUSED);
    redirect(launch, launch->output, STDOUT_FILENO, STDERR_FILENO);
    redirect(launch, launch->error, STDERR_FILENO, STDERR_FILENO);
    if (output_hand_over(launch->copier, log, launch->max_log_mib << 20, &err) < 0)
        give_up(launch, &err, EXIT_REFUSED);
    if (launch->attempt > 1)
        dprintf(STDERR_FILENO, "gpulot: attempt %d of job %s begins\n", launch->attempt,
                launch->id.text);
}

pid_t command_start(const struct instance *instance, struct launch_request *launch,
                    const struct foreground *foreground)
{
    pid_t child = fork();
    if (child != 0)
        return child;
    /* Python keeps what it prints to a pipe, and loses it when it is stopped. */
    if (!foreground && !environment_get(&launch->environment, "PYTHONUNBUFFERED"))
        strings_add(&launch->variables, "PYTHONUNBUFFERED=1");
    variables_apply(&launch->environment, &launch->variables);
    if (foreground)
        prepare_foreground(instance, launch, foreground);
    else
        prepare_background(launch);
    exec_command(launch, foreground ? foreground->argv : launch->argv.items,
                 environment_vector(&launch->environment));
}

int command_execute(const char *program, char *const *argv)
{
    execvp(program, argv);
    int status = errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
    log_notice("%s: %s", program, strerror(errno));
    return status;
}
