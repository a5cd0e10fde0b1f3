#include "sim/source.h"

#include <errno.h>
#include <fcntl.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"

/* The coarsest file systems stamp in steps of two seconds. */
#define TIMESTAMP_STEP_S 2
#define WRITER_PATIENCE_MS 250
#define WRITER_POLL_MS 5

void source_init(struct source *source, const char *path)
{
    *source = (struct source){.path = path_absolute(path)};
}

void source_clear(struct source *source)
{
    free(source->path);
    machine_free(source->machine);
    text_clear(&source->bytes);
    *source = (struct source){0};
}

static bool same_status(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino && a->st_size == b->st_size &&
           a->st_ctim.tv_sec == b->st_ctim.tv_sec && a->st_ctim.tv_nsec == b->st_ctim.tv_nsec;
}

/* 1 if `bytes` has the file's contents, 0 if there is no need to read them. */
static int read_if_changed(struct source *source, struct text *bytes, struct error *err)
{
    /* Opening, unlike stat, makes NFS ask the server. O_NONBLOCK is in case it is a pipe. */
    AUTO_CLOSE int fd = open(source->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return error_errno(err, errno, "cannot open it");
    if (!S_ISREG(status.st_mode))
        return error_set(err, ERROR_INVALID, "not a regular file");
    if (status.st_size > MACHINE_MAX_BYTES)
        return error_set(err, ERROR_INVALID, "larger than the limit of %d MiB",
                         MACHINE_MAX_BYTES >> 20);
    if (source->status_suffices && same_status(&status, &source->status))
        return 0;
    source->status = status;
    source->status_suffices = clock_wall_ms() / 1000 > status.st_ctim.tv_sec + TIMESTAMP_STEP_S;
    return fd_read_all(fd, MACHINE_MAX_BYTES, bytes, err) < 0 ? -1 : 1;
}

static void look(struct source *source)
{
    AUTO_TEXT struct text bytes = {0};
    int result = read_if_changed(source, &bytes, &source->problem);
    if (result == 0 || (result > 0 && source->machine && bytes.length == source->bytes.length &&
                        memcmp(text_get(&bytes), text_get(&source->bytes), bytes.length) == 0))
        return;
    source->edition++;
    machine_free(source->machine);
    source->machine = result > 0 ? machine_parse(&bytes, &source->problem) : NULL;
    if (!source->machine)
        error_wrap(&source->problem, "%s", source->path);
    if (result < 0)
        source->status_suffices = false;
    text_clear(&source->bytes);
    source->bytes = bytes;
    bytes = (struct text){0};
}

void source_refresh(struct source *source)
{
    bool was_good = source->machine != NULL;
    look(source);
    /* By the clock, since one look at a big file can take longer than all the pauses. */
    int64_t give_up_ms = clock_steady_ms() + WRITER_PATIENCE_MS;
    while (was_good && !source->machine && clock_steady_ms() < give_up_ms) {
        clock_sleep_ms(WRITER_POLL_MS);
        look(source);
    }
}
