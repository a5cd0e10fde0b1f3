#include "base/passwd.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"

#define LINE_MAX_BYTES 65536

/* Returns its pid, or -1. The usual place comes first, since PATH may be as bare as the rest. */
static pid_t start_getent(int output)
{
    AUTO_FREE char *uid = xasprintf("%u", geteuid());
    char *argv[] = {"getent", "passwd", uid, NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    pid_t pid = -1;
    bool started = posix_spawn(&pid, "/usr/bin/getent", &actions, NULL, argv, environ) == 0 ||
                   posix_spawnp(&pid, argv[0], &actions, NULL, argv, environ) == 0;
    posix_spawn_file_actions_destroy(&actions);
    return started ? pid : -1;
}

char *passwd_own(enum passwd_field field)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return NULL;
    pid_t getent = start_getent(ends[1]);
    close(ends[1]);
    AUTO_TEXT struct text line = {0};
    int result = fd_read_all(ends[0], LINE_MAX_BYTES, &line, NULL);
    close(ends[0]);
    if (getent > 0)
        waitpid(getent, NULL, 0);

    char *rest = result < 0 ? NULL : line.data;
    const char *value = NULL;
    for (int i = 0; i <= (int)field; i++)
        value = strsep(&rest, ":\n");
    return value && *value ? xstrdup(value) : NULL;
}
