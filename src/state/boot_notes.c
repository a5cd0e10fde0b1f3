/* A note is padded to this, so that one write replaces it whole. */
#define NOTE_BYTES 256

#include "state/boot_notes.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"

void boot_note_put(const struct instance *instance, const char *name, const char *value)
{
    AUTO_FREE char *path = xasprintf("%s/%s.%s", instance->socket_folder, instance->key, name);
    if (!value) {
        unlink(path);
        return;
    }
    char padded[NOTE_BYTES] = "";
    STRING_COPY(padded, value);
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    IGNORE(fd_write_all(fd, padded, sizeof padded, NULL));
}

void boot_notes_each(const struct instance *instance, const char *prefix,
                     void (*visit)(const char *name, const char *value, void *context),
                     void *context)
{
    AUTO_FREE char *start = xasprintf("%s.%s", instance->key, prefix);
    DIR *folder = opendir(instance->socket_folder);
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        if (!string_starts(entry->d_name, start))
            continue;
        char value[NOTE_BYTES] = "";
        AUTO_CLOSE int fd = openat(dirfd(folder), entry->d_name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
        if (fd >= 0 && read(fd, value, sizeof value - 1) > 0)
            visit(entry->d_name + strlen(start), value, context);
    }
    if (folder)
        closedir(folder);
}
