#include "state/stamp.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/file.h"
#include "state/boot_notes.h"

#define NAMESPACE "identity"
#define NOTE "stamp"
/* Where the last number is not known for sure, at least this many are left out. */
#define NUMBER_MARGIN 1000

char *store_path(const struct instance *instance)
{
    return xasprintf("%s/store.db", instance->state_folder);
}

/* It has a fixed width, so that a file is overwritten in place. */
static char *stamp_to_text(const struct stamp *stamp)
{
    return xasprintf("%s %019" PRId64 " %019" PRId64, stamp->lineage, stamp->syncs,
                     stamp->last_number);
}

/* Zero if `text` is NULL or damaged. */
static struct stamp stamp_from_text(const char *text)
{
    struct stamp stamp = {0};
    AUTO_STRINGS struct strings words = {0};
    strings_split(&words, text ? text : "", ' ');
    if (words.count != 3 || strlen(words.items[0]) != RANDOM_NAME_SIZE - 1 ||
        integer_parse(words.items[1], 0, INT64_MAX, &stamp.syncs, NULL) < 0 ||
        integer_parse(words.items[2], 0, INT64_MAX / 2, &stamp.last_number, NULL) < 0)
        return (struct stamp){0};
    STRING_COPY(stamp.lineage, words.items[0]);
    return stamp;
}

int stamp_advance(struct stamp *stamp, struct store *store, struct error *err)
{
    struct stamp next = *stamp;
    next.syncs++;
    next.last_number = store_last_number(store);
    AUTO_FREE char *text = stamp_to_text(&next);
    if (store_kv_put(store, NAMESPACE, "stamp", text, err) < 0)
        return -1;
    *stamp = next;
    return 0;
}

void stamp_copy_to_note(const struct stamp *stamp, const struct instance *instance)
{
    AUTO_FREE char *text = stamp_to_text(stamp);
    boot_note_put(instance, NOTE, text);
}

void stamp_copy_to_file(const struct stamp *stamp, const struct instance *instance)
{
    AUTO_FREE char *path = xasprintf("%s/store.stamp", instance->state_folder);
    AUTO_FREE char *text = stamp_to_text(stamp);
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    IGNORE(fd_write_all(fd, text, strlen(text), NULL));
}

/* A file system reuses inode numbers at once, so the time of birth is part of the name. */
static char *identify_file(const struct instance *instance)
{
    AUTO_FREE char *path = store_path(instance);
    struct statx status = {0};
    statx(AT_FDCWD, path, 0, STATX_INO | STATX_BTIME, &status);
    bool born = status.stx_mask & STATX_BTIME;
    return xasprintf("%llu %lld.%u", status.stx_ino, born ? status.stx_btime.tv_sec : 0,
                     born ? status.stx_btime.tv_nsec : 0);
}

int stamp_note_file(const struct instance *instance, struct store *store, struct error *err)
{
    AUTO_FREE char *file = identify_file(instance);
    return store_kv_put(store, NAMESPACE, "file", file, err);
}

static int64_t last_logged_number(const struct instance *instance)
{
    AUTO_FREE char *path = xasprintf("%s/logs", instance->state_folder);
    int64_t last = 0;
    DIR *folder = opendir(path);
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        AUTO_FREE char *digits = xstrndup(entry->d_name, strcspn(entry->d_name, "."));
        if (strstr(entry->d_name, ".log"))
            IGNORE(integer_parse(digits, last, INT64_MAX / 2, &last, NULL));
    }
    if (folder)
        closedir(folder);
    return last;
}

static void take_note(const char *name, const char *value, void *stamp)
{
    (void)name;
    *(struct stamp *)stamp = stamp_from_text(value);
}

static bool is_behind(const struct stamp *own, const struct stamp *copy)
{
    return *copy->lineage &&
           (!string_equal(own->lineage, copy->lineage) || own->syncs < copy->syncs);
}

int stamp_judge(const struct instance *instance, struct store *store, struct store_verdict *verdict,
                struct error *err)
{
    AUTO_TEXT struct text stored = {0}, stored_file = {0};
    if (store && (store_kv_get(store, NAMESPACE, "stamp", &stored, err) < 0 ||
                  store_kv_get(store, NAMESPACE, "file", &stored_file, err) < 0))
        return -1;
    AUTO_FREE char *path = xasprintf("%s/store.stamp", instance->state_folder);
    AUTO_FREE char *text = file_read_value(path), *file = identify_file(instance);
    struct stamp own = stamp_from_text(stored.data), filed = stamp_from_text(text), noted = {0};
    boot_notes_each(instance, NOTE, take_note, &noted);
    own.last_number = store ? store_last_number(store) : 0;
    *verdict = (struct store_verdict){STORE_CURRENT, own, own.last_number};

    bool behind = is_behind(&own, &filed) || is_behind(&own, &noted);
    bool copied = stored_file.length && !string_equal(stored_file.data, file) && !*noted.lineage;
    if (!behind && !copied && *filed.lineage)
        return 0;
    /* Logs are all that release 0.1.0 left to go by. */
    int64_t logged = last_logged_number(instance);
    if (!behind && !copied && logged <= own.last_number)
        return 0;
    verdict->age = !own.last_number && !*own.lineage    ? STORE_LOST
                   : behind || logged > own.last_number ? STORE_OLDER
                                                        : STORE_COPIED;
    verdict->last_number =
        MAX(MAX(own.last_number, logged), MAX(filed.last_number, noted.last_number));
    if (!*noted.lineage)
        verdict->last_number = (verdict->last_number / NUMBER_MARGIN + 2) * NUMBER_MARGIN;
    return 0;
}

void stamp_explain(const struct instance *instance, const struct store_verdict *verdict,
                   struct text *words)
{
    static const char *const findings[] = {
        [STORE_LOST] =
            "was found missing or empty, so the queue, the history and any drains are lost",
        [STORE_OLDER] = "was found to be an earlier copy, so what happened since is lost",
        [STORE_COPIED] = "was found to be a copy, which lacks whatever happened after it was made",
    };
    text_addf(words, "the store in %s %s", instance->state_folder, findings[verdict->age]);
}
