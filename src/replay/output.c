#include "replay/output.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"

static bool same_file(const char *a, const char *b)
{
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && S_ISREG(first.st_mode) &&
           first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

int output_open(const char *path, const char *const *inputs, int *fd, struct error *err)
{
    if (!path)
        return 0;
    for (; *inputs; inputs++) {
        if (same_file(path, *inputs))
            return error_set(err, ERROR_INVALID, "%s is part of the trace; write to another file",
                             path);
    }
    *fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    return *fd < 0 ? error_errno(err, errno, "write %s", path) : 0;
}

int output_finish(const char *path, int *fd, struct text *contents, struct error *err)
{
    if (fd_write_all(*fd, contents->data, contents->length, err) < 0)
        return error_wrap(err, "%s", path);
    text_clear(contents);
    return close(fd_take(fd)) < 0 ? error_errno(err, errno, "write %s", path) : 0;
}

json_t *json_figure(double value)
{
    return isnan(value) ? json_null() : json_real(round(value * 1e6) / 1e6);
}

void runs_add_json(json_t *runs, struct text *out)
{
    AUTO_JSON json_t *several = json_pack("{so}", "runs", runs);
    AUTO_FREE char *text = json_dumps(
        json_array_size(runs) == 1 ? json_array_get(runs, 0) : several, JSON_REAL_PRECISION(15));
    text_addf(out, "%s\n", text);
}
