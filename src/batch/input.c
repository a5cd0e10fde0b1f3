#include "batch/input.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/process.h"
#include "batch/signals.h"

/* With every signal blocked, a read of a terminal from the background fails and does not stop us.
 */
static _Noreturn void copy(int source, int *writers, size_t count)
{
    batch_signals_block_all();
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(source, STDIN_FILENO);
    process_keep_only(writers, count);
    close(STDOUT_FILENO);
    close(STDERR_FILENO);
    char buffer[1 << 16];
    ssize_t length;
    for (size_t open = count; open && (length = read(STDIN_FILENO, buffer, sizeof buffer)) > 0;) {
        for (size_t i = 0; i < count; i++) {
            if (writers[i] >= 0 && fd_write_all(writers[i], buffer, (size_t)length, NULL) < 0) {
                fd_close(&writers[i]);
                open--;
            }
        }
    }
    _exit(0);
}

int batch_input_share(struct batch_input *input, int source, size_t count, struct error *err)
{
    *input = (struct batch_input){.fds = xcalloc(count, sizeof *input->fds)};
    if (count == 1)
        input->fds[input->count++] = fcntl(source, F_DUPFD_CLOEXEC, 0);
    if (count <= 1)
        return 0;
    AUTO_FREE int *writers = xcalloc(count, sizeof *writers);
    for (int ends[2]; input->count < count && pipe2(ends, O_CLOEXEC) == 0; input->count++) {
        input->fds[input->count] = ends[0];
        writers[input->count] = ends[1];
    }
    pid_t copier = input->count < count ? -1 : fork();
    if (copier == 0)
        copy(source, writers, count);
    for (size_t i = 0; i < input->count; i++)
        fd_close(&writers[i]);
    input->copier = MAX(copier, 0);
    return copier < 0 ? error_errno(err, errno, "cannot share standard input") : 0;
}

int batch_input_take(struct batch_input *input, size_t reader)
{
    int own = reader < input->count ? fd_take(&input->fds[reader]) : -1;
    batch_input_close(input);
    return own;
}

void batch_input_close(struct batch_input *input)
{
    for (size_t i = 0; i < input->count; i++)
        fd_close(&input->fds[i]);
}

void batch_input_clear(struct batch_input *input)
{
    batch_input_close(input);
    if (input->copier && kill(input->copier, SIGKILL) == 0)
        waitpid(input->copier, NULL, 0);
    free(input->fds);
    *input = (struct batch_input){0};
}
