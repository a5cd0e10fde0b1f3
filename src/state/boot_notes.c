/* A note is a symbolic link, which is replaced atomically and takes no page of a small tmpfs. */
#include "state/boot_notes.h"

#include <dirent.h>
#include <stdio.h>
#include <unistd.h>

#include "base/alloc.h"

void boot_note_put(const struct instance *instance, const char *name, const char *value)
{
    AUTO_FREE char *path = xasprintf("%s/%s.%s", instance->socket_folder, instance->key, name);
    AUTO_FREE char *draft = xasprintf("%s/.%s", instance->socket_folder, instance->key);
    if (!value)
        unlink(path);
    else if (symlink(value, draft) == 0 || (unlink(draft) == 0 && symlink(value, draft) == 0))
        rename(draft, path);
}

void boot_notes_each(const struct instance *instance, const char *prefix,
                     void (*visit)(const char *name, const char *value, void *context),
                     void *context)
{
    AUTO_FREE char *start = xasprintf("%s.%s", instance->key, prefix);
    DIR *folder = opendir(instance->socket_folder);
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        char value[256] = "";
        if (string_starts(entry->d_name, start) &&
            readlinkat(dirfd(folder), entry->d_name, value, sizeof value - 1) > 0)
            visit(entry->d_name + strlen(start), value, context);
    }
    if (folder)
        closedir(folder);
}
