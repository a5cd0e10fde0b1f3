#include "pbs/task.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "api/message.h"
#include "base/alloc.h"
#include "base/environment.h"
#include "base/file.h"
#include "base/log.h"
#include "launch/command.h"
#include "pbs/notation.h"

_Noreturn void pbs_task_become(char *const *command, int64_t slot)
{
    char number[24];
    snprintf(number, sizeof number, "%d", (int)slot);
    setenv("PBS_VNODENUM", number, true);
    /* The script itself is task 1. */
    snprintf(number, sizeof number, "%d", (int)slot + 2);
    setenv("PBS_TASKNUM", number, true);
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    execvp(command[0], command);
    int status = errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
    log_notice("%s: %s", command[0], strerror(errno));
    _exit(status);
}

int pbs_task_status(int wait_status)
{
    return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

/* Not GPULOT_JOB_ID, which a `gpulot run` inside the job replaces. */
char *pbs_task_job(struct error *err)
{
    const char *text = getenv("PBS_JOBID");
    struct job_id id;
    if (pbs_id_parse(text ? text : "", getenv("PBS_SERVER"), &id, err) == 0)
        return xstrdup(job_id_label(id).text);
    error_wrap(err, "PBS_JOBID");
    return NULL;
}

static char *kept_path(void)
{
    const char *node_file = getenv("PBS_NODEFILE");
    return xasprintf("%senv", node_file ? node_file : "");
}

int pbs_task_keep_environment(struct error *err)
{
    AUTO_FREE char *path = kept_path();
    AUTO_TEXT struct text environment = {0};
    environment_capture(&environment);
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return error_errno(err, errno, "%s", path);
    if (fd_write_all(fd, environment.data, environment.length, err) < 0)
        return error_wrap(err, "%s", path);
    return close(fd_take(&fd)) < 0 ? error_errno(err, errno, "%s", path) : 0;
}

/* These identify the local cards and daemon, so they are not sent to other hosts. */
static bool stays_here(const char *name)
{
    static const char *const patterns[] = {"GPULOT_*", "*_VISIBLE_DEVICES", "HOSTNAME",
                                           "PBS_NODEFILE", "PBS_GPUFILE"};
    for (size_t i = 0; i < ARRAY_LEN(patterns); i++) {
        if (fnmatch(patterns[i], name, 0) == 0)
            return true;
    }
    return false;
}

int pbs_task_changes(struct text *changes, struct error *err)
{
    AUTO_FREE char *path = kept_path();
    AUTO_TEXT struct text kept = {0};
    if (file_read(path, MESSAGE_MAX_BYTES, &kept, err) < 0)
        return -1;
    for (char **entry = environ; *entry; entry++) {
        const char *equals = strchr(*entry, '=');
        AUTO_FREE char *name = equals ? xstrndup(*entry, (size_t)(equals - *entry)) : NULL;
        const char *was = name ? environment_get(&kept, name) : NULL;
        if (name && !stays_here(name) && !(was && string_equal(was, equals + 1)))
            text_add_bytes(changes, *entry, strlen(*entry) + 1);
    }
    AUTO_FREE char **entries = environment_vector(&kept);
    for (char **entry = entries; *entry; entry++) {
        AUTO_FREE char *name = xstrndup(*entry, strcspn(*entry, "="));
        if (!getenv(name) && !stays_here(name))
            text_add_bytes(changes, name, strlen(name) + 1);
    }
    return 0;
}

void pbs_task_apply(const struct text *changes)
{
    AUTO_FREE char **entries = environment_vector(changes);
    for (char **entry = entries; *entry; entry++) {
        if (strchr(*entry, '='))
            putenv(*entry);
        else
            unsetenv(*entry);
    }
}
