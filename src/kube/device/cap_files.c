#include "kube/device/cap_files.h"

#include <errno.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "config/cap_library.h"

#define LIBRARY_MAX_BYTES (16 << 20)

const char *const kube_cap_files[] = {KUBE_CAP_LIBRARY, KUBE_CAP_LIST, NULL};

static char *path_in(const char *state_folder, const char *container_path)
{
    AUTO_FREE char *folder = path_absolute(state_folder);
    return xasprintf("%s%s", folder, strrchr(container_path, '/'));
}

static int put(const struct kube_program *program, const char *container_path,
               const struct text *contents, struct error *err)
{
    AUTO_FREE char *path = path_in(program->options->state_folder, container_path);
    if (file_replace_bytes(path, contents->data, contents->length, err) < 0)
        return -1;
    return chmod(path, 0644) < 0 ? error_errno(err, errno, "%s", path) : 0;
}

int kube_cap_files_install(const struct kube_program *program, struct error *err)
{
    const char *folder = program->options->state_folder;
    struct statvfs mount;
    if (statvfs(folder, &mount) == 0 && (mount.f_flag & ST_NOEXEC))
        return error_set(err, ERROR_INVALID,
                         "shares.enforce is cap, but --state-dir %s is mounted noexec", folder);
    AUTO_FREE char *source = cap_library_find(false, err);
    AUTO_TEXT struct text library = {0}, list = {0};
    text_add(&list, KUBE_CAP_LIBRARY "\n");
    if (!source || file_read(source, LIBRARY_MAX_BYTES, &library, err) < 0 ||
        put(program, KUBE_CAP_LIBRARY, &library, err) < 0)
        return -1;
    return put(program, KUBE_CAP_LIST, &list, err);
}

void kube_cap_files_remove(const struct kube_program *program)
{
    for (const char *const *file = kube_cap_files; *file; file++) {
        AUTO_FREE char *path = path_in(program->options->state_folder, *file);
        unlink(path);
    }
}

char *kube_cap_host_path(const struct kube_program *program, const char *container_path)
{
    const struct kube_options *options = program->options;
    if (options->host_state_folder)
        return xasprintf("%s%s", options->host_state_folder, strrchr(container_path, '/'));
    return path_in(options->state_folder, container_path);
}
