#include "sim/overlay.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/host.h"
#include "base/json.h"

#define OVERLAY_MAX_BYTES (64 << 10)
#define OPEN_ATTEMPTS 100

void overlay_init(struct overlay *overlay, const struct source *source)
{
    const char *chosen = getenv("GPULOT_RUNTIME_DIR");
    AUTO_FREE char *folder = path_absolute(chosen && *chosen ? chosen : host_shared_folder());
    *overlay = (struct overlay){
        .path = xasprintf("%s/gpulot-modes-%016" PRIx64, folder,
                          bytes_hash(source->path, strlen(source->path))),
    };
}

void overlay_clear(struct overlay *overlay)
{
    free(overlay->path);
    text_clear(&overlay->applied);
    *overlay = (struct overlay){0};
}

/* The kernel refuses O_CREAT on another user's file in a sticky folder, hence the two steps. */
static int open_or_create(const char *path, bool create)
{
    int fd = open(path, O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (fd >= 0 || errno != ENOENT || !create)
        return fd;
    fd = open(path, O_RDWR | O_CLOEXEC | O_CREAT | O_EXCL, 0666);
    if (fd >= 0 && fchmod(fd, 0666) < 0)
        fd_close(&fd);
    return fd;
}

static int open_locked(const char *path, bool create, struct error *err)
{
    for (int attempt = 0; attempt < OPEN_ATTEMPTS; attempt++) {
        AUTO_CLOSE int fd = open_or_create(path, create);
        if (fd < 0 && errno == EEXIST)
            continue;
        struct stat status;
        if (fd < 0 || TEMP_FAILURE_RETRY(flock(fd, LOCK_EX)) < 0 || fstat(fd, &status) < 0)
            return error_errno(err, errno, "%s", path);
        if (!S_ISREG(status.st_mode) || status.st_nlink > 1)
            return error_set(err, ERROR_DENIED, "%s is not a file of the simulator's", path);
        if (status.st_nlink == 1) /* else it was emptied and removed while we waited */
            return fd_take(&fd);
    }
    return error_set(err, ERROR_BUSY, "%s keeps being replaced", path);
}

/* Inode numbers are reused at once, so the time of birth goes with it where there is one. */
static char *folder_identity(const char *file)
{
    AUTO_FREE char *copy = xstrdup(file);
    struct statx status = {0};
    if (statx(AT_FDCWD, dirname(copy), 0, STATX_INO | STATX_BTIME, &status) < 0)
        return xstrdup("");
    return xasprintf("%llu %lld.%u", status.stx_ino, status.stx_btime.tv_sec,
                     status.stx_btime.tv_nsec);
}

static json_t *describe_file(const struct source *source)
{
    AUTO_FREE char *folder = folder_identity(source->path);
    const struct timespec *saved = &source->status.st_ctim;
    return json_pack("{ss sI sI}", "folder", folder, "text",
                     (json_int_t)(bytes_hash(source->bytes.data, source->bytes.length) >> 1),
                     "saved_ns", (json_int_t)saved->tv_sec * 1000000000 + saved->tv_nsec);
}

static bool agree(const json_t *a, const json_t *b, const char *key)
{
    return json_equal(json_object_get(a, key), json_object_get(b, key));
}

/* The updated record: {"folder", "text", "saved_ns", "cards": {UUID: {"was", "is"}}}. */
static json_t *revise(const struct overlay *overlay, const struct source *source, const json_t *old)
{
    json_t *record = describe_file(source), *cards = json_object();
    json_object_set_new(record, "cards", cards);
    bool fresh_copy = agree(old, record, "text") && !agree(old, record, "saved_ns");
    if (!agree(old, record, "folder") || (fresh_copy && !overlay->watching))
        return record;
    for (size_t i = 0; i < source->machine->card_count; i++) {
        const struct sim_card *card = &source->machine->cards[i];
        json_t *entry = json_object_get(json_object_get(old, "cards"), card->uuid);
        if (entry && json_get_integer(entry, "was", UNKNOWN) == card->file_mode)
            json_object_set(cards, card->uuid, entry);
    }
    return record;
}

static int save(const struct overlay *overlay, int fd, const json_t *record, struct error *err)
{
    if (!json_object_size(json_object_get(record, "cards")) && unlink(overlay->path) == 0)
        return 0;
    AUTO_FREE char *text = json_compact(record);
    if (lseek(fd, 0, SEEK_SET) < 0 || ftruncate(fd, 0) < 0)
        return error_errno(err, errno, "%s", overlay->path);
    return fd_write_all(fd, text, strlen(text), err);
}

static void apply_record(const json_t *record, struct machine *machine)
{
    const json_t *cards = json_object_get(record, "cards");
    for (size_t i = 0; i < machine->card_count; i++) {
        struct sim_card *card = &machine->cards[i];
        card->mode = json_get_integer(json_object_get(cards, card->uuid), "is", card->file_mode);
    }
}

static bool is_applied(const struct overlay *overlay, const struct source *source,
                       const struct text *text)
{
    return overlay->applied_edition == source->edition &&
           overlay->applied_time.tv_sec == source->status.st_ctim.tv_sec &&
           overlay->applied_time.tv_nsec == source->status.st_ctim.tv_nsec &&
           string_equal(text_get(&overlay->applied), text_get(text));
}

void overlay_apply(struct overlay *overlay, const struct source *source)
{
    /* A record that cannot be read is as good as none: every card has its mode from the file. */
    AUTO_CLOSE int fd = open_locked(overlay->path, false, NULL);
    AUTO_TEXT struct text text = {0};
    if (fd >= 0 && fd_read_all(fd, OVERLAY_MAX_BYTES, &text, NULL) < 0)
        text_clear(&text);
    if (is_applied(overlay, source, &text))
        return;

    AUTO_JSON json_t *old = json_loads(text_get(&text), 0, NULL);
    AUTO_JSON json_t *record = old ? revise(overlay, source, old) : NULL;
    if (old && !json_equal(old, record))
        (void)save(overlay, fd, record, NULL); /* if this fails, the next reader tries */
    apply_record(record, source->machine);

    overlay->watching = true;
    overlay->applied_edition = source->edition;
    overlay->applied_time = source->status.st_ctim;
    text_clear(&overlay->applied);
    text_add(&overlay->applied, text_get(&text));
}

int overlay_set(struct overlay *overlay, const struct source *source, const struct sim_card *card,
                unsigned mode, struct error *err)
{
    AUTO_CLOSE int fd = open_locked(overlay->path, true, err);
    AUTO_TEXT struct text text = {0};
    if (fd < 0 || fd_read_all(fd, OVERLAY_MAX_BYTES, &text, err) < 0)
        return -1;
    AUTO_JSON json_t *old = json_loads(text_get(&text), 0, NULL);
    AUTO_JSON json_t *record = revise(overlay, source, old);
    json_t *cards = json_object_get(record, "cards");
    if (mode == card->file_mode)
        json_object_del(cards, card->uuid);
    else
        json_object_set_new(cards, card->uuid,
                            json_pack("{si si}", "was", (int)card->file_mode, "is", (int)mode));
    if (save(overlay, fd, record, err) < 0)
        return -1;
    apply_record(record, source->machine);
    overlay->applied_edition = 0;
    return 0;
}
