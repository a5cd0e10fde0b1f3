#include "launch/spare_log.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"

int spare_log_make(const struct message *order)
{
    AUTO_FREE char *path = json_get_bytes(order->body, "log");
    if (!path)
        return -1;
    AUTO_FREE char *folder = xstrndup(path, (size_t)(basename(path) - path));
    return open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
}

void spare_log_use(int *spare, const struct message *order)
{
    if (*spare < 0)
        return;
    AUTO_FREE char *own = xasprintf("/proc/self/fd/%d", *spare);
    AUTO_FREE char *path = json_get_bytes(order->body, "log");
    if (path)
        IGNORE(linkat(AT_FDCWD, own, AT_FDCWD, path, AT_SYMLINK_FOLLOW));
    fd_close(spare);
}
