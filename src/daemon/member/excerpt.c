#include "daemon/member/excerpt.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/process.h"
#include "launch/command.h"

#define PATIENCE_MS 1000
#define DEATH_MS 100

/* In memory that the child shares. */
struct excerpt {
    struct error failure;
    int64_t size;
    ssize_t length;
    char bytes[];
};

static int read_as(const json_t *user, const char *path, int64_t offset, size_t most,
                   struct excerpt *excerpt)
{
    if (command_become_user(user, &excerpt->failure) < 0)
        return -1;
    struct stat status;
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &status) < 0 ||
        (S_ISREG(status.st_mode) &&
         (excerpt->length = pread(fd, excerpt->bytes, most, offset)) < 0))
        return error_errno(&excerpt->failure, errno, "%s", path);
    excerpt->size = S_ISREG(status.st_mode) ? status.st_size : 0;
    excerpt->failure.kind = ERROR_NONE;
    return 0;
}

/* The child's end of `gone` closes as it exits. One that is stuck in the kernel is left there. */
static void await_child(pid_t child, int gone)
{
    struct pollfd end = {gone, .events = POLLIN};
    if (poll(&end, 1, PATIENCE_MS) <= 0)
        kill(child, SIGKILL);
    waitpid(child, NULL, poll(&end, 1, DEATH_MS) > 0 ? 0 : WNOHANG);
}

int64_t excerpt_read(const json_t *user, const char *path, int64_t offset, size_t most,
                     struct text *bytes, struct error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_errno(err, errno, "%s", path);
    AUTO_CLOSE int gone = ends[0], alive = ends[1];
    size_t size = sizeof(struct excerpt) + most;
    struct excerpt *excerpt =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (excerpt == MAP_FAILED)
        return error_errno(err, errno, "%s", path);
    error_set(&excerpt->failure, ERROR_BUSY, "%s cannot be read just now", path);
    pid_t child = fork();
    if (child == 0) {
        /* It must not keep the daemon's locks alive. */
        dup2(alive, STDIN_FILENO);
        process_close_others();
        _exit(read_as(user, path, offset, most, excerpt) < 0);
    }
    fd_close(&alive);
    if (child > 0)
        await_child(child, gone);
    int64_t result = excerpt->size;
    if (excerpt->failure.kind)
        result = error_set(err, excerpt->failure.kind, "%s", excerpt->failure.text);
    else
        text_add_bytes(bytes, excerpt->bytes, (size_t)excerpt->length);
    munmap(excerpt, size);
    return result;
}
