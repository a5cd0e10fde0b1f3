#include "batch/outputs.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/log.h"
#include "launch/job_folder.h"

bool batch_is_restart(void)
{
    const char *attempt = getenv("GPULOT_ATTEMPT");
    return attempt && !string_equal(attempt, "1");
}

int batch_output_open(const char *path, bool appends, bool makes_folder)
{
    AUTO_FREE char *folder = xstrdup(path);
    if (makes_folder)
        IGNORE(folder_make(dirname(folder), 0777, NULL));
    return open(
        path, O_WRONLY | O_CREAT | (appends ? 0 : O_TRUNC) | O_APPEND | O_NOCTTY | O_CLOEXEC, 0666);
}

static void open_one(struct batch_output *file, bool makes_folder)
{
    file->fd = batch_output_open(file->path, file->appends, makes_folder);
    if (file->fd >= 0)
        return;
    log_notice("cannot write to %s yet: %s", file->path, strerror(errno));
    AUTO_FREE char *temporary = xasprintf("%s/output-XXXXXX", getenv(JOB_FOLDER_VARIABLE));
    file->fd = mkostemp(temporary, O_APPEND | O_CLOEXEC);
    file->is_temporary = file->fd >= 0 && unlink(temporary) == 0;
}

void batch_outputs_open(const struct batch_start *start,
                        struct batch_output files[BATCH_STREAM_COUNT])
{
    for (enum batch_stream stream = 0; stream < BATCH_STREAM_COUNT; stream++) {
        files[stream] = (struct batch_output){start->outputs[stream], start->appends, .fd = -1};
        if (stream == BATCH_ERRORS && string_equal(files[stream].path, files[BATCH_OUTPUT].path))
            files[stream].fd = fcntl(files[BATCH_OUTPUT].fd, F_DUPFD_CLOEXEC, 0);
        else
            open_one(&files[stream], start->makes_folders);
    }
}

static int copy_temporary(int temporary, int target, struct error *err)
{
    char buffer[1 << 16];
    ssize_t length;
    for (off_t at = 0; (length = pread(temporary, buffer, sizeof buffer, at)) > 0; at += length) {
        if (fd_write_all(target, buffer, (size_t)length, err) < 0)
            return -1;
    }
    return length < 0 ? error_errno(err, errno, "the spool") : 0;
}

static void close_one(struct batch_output *file)
{
    struct error err;
    AUTO_CLOSE int target =
        file->is_temporary ? batch_output_open(file->path, file->appends, false) : -1;
    if (file->is_temporary && (target < 0 ? error_errno(&err, errno, "%s", file->path)
                                          : copy_temporary(file->fd, target, &err)) < 0) {
        log_notice("%s; here is what was meant for it:", err.text);
        IGNORE(copy_temporary(file->fd, STDERR_FILENO, NULL));
    }
    fd_close(&file->fd);
}

void batch_outputs_close(struct batch_output files[BATCH_STREAM_COUNT])
{
    for (enum batch_stream stream = 0; stream < BATCH_STREAM_COUNT; stream++)
        close_one(&files[stream]);
}
