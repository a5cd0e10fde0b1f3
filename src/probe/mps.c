#include "probe/mps.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "inventory/gpu.h"

#define USUAL_FOLDER "/tmp/nvidia-mps"
#define PID_FILE_MAX_BYTES 32

bool mps_control_is_running(bool simulated)
{
    const char *chosen = getenv("CUDA_MPS_PIPE_DIRECTORY");
    if (simulated && !chosen)
        return false;
    /* Any user may have put something else under that name, such as a pipe. */
    AUTO_FREE char *path =
        xasprintf("%s/nvidia-cuda-mps-control.pid", chosen ? chosen : USUAL_FOLDER);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW);
    AUTO_TEXT struct text pid = {0};
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0 || (status.st_uid != 0 && status.st_uid != geteuid()) ||
        fd_read_at(fd, 0, PID_FILE_MAX_BYTES, &pid, NULL) < 0)
        return false;
    AUTO_FREE char *comm = xasprintf("/proc/%ld/comm", strtol(text_get(&pid), NULL, 10));
    AUTO_FREE char *name = file_read_value(comm);
    return name && string_equal(name, MPS_PROGRAM_PREFIX);
}
