#include "nomad/state.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"

#define SYSTEM_FOLDER "/var/lib/gpulot-nomad"
#define LAYOUT_FILE "%s/layout.json"
#define LAYOUT_MAX_BYTES (4 << 20)

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

/* A user's folders may be on NFS, so they are kept apart by host. */
static char *base_folder(const struct host_identity *host, const struct options *options)
{
    if (options->state_folder)
        return xstrdup(options->state_folder);
    if (variable("GPULOT_HOME"))
        return xasprintf("%s/nomad/%s", variable("GPULOT_HOME"), host->name);
    if (geteuid() == 0)
        return xstrdup(SYSTEM_FOLDER);
    if (variable("XDG_STATE_HOME"))
        return xasprintf("%s/gpulot-nomad/%s", variable("XDG_STATE_HOME"), host->name);
    if (variable("HOME"))
        return xasprintf("%s/.local/state/gpulot-nomad/%s", variable("HOME"), host->name);
    return NULL;
}

char *state_folder(const struct host_identity *host, const struct options *options,
                   struct error *err)
{
    AUTO_FREE char *base = base_folder(host, options);
    if (!base) {
        error_set(err, ERROR_INVALID, "there is no HOME to store the grouping in; set state_dir");
        return NULL;
    }
    AUTO_FREE char *folder = xasprintf("%s/%s", base, host->inventory_id);
    return path_absolute(folder);
}

int state_lock(const char *folder, struct error *err)
{
    if (folder_make(folder, 0755, err) < 0)
        return error_wrap(err, "state_dir");
    AUTO_FREE char *path = xasprintf("%s/lock", folder);
    AUTO_CLOSE int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0)
        return fd_take(&fd);
    if (errno == EWOULDBLOCK)
        return error_set(err, ERROR_BUSY, "a running gpulot-nomad is using %s", folder);
    return error_errno(err, errno, "cannot lock %s", path);
}

int state_load(const char *folder, struct layout *layout, struct error *err)
{
    *layout = (struct layout){0};
    AUTO_FREE char *path = xasprintf(LAYOUT_FILE, folder);
    AUTO_TEXT struct text contents = {0};
    if (file_read(path, LAYOUT_MAX_BYTES, &contents, err) < 0)
        return err->kind == ERROR_NOT_FOUND ? 0 : -1;
    json_error_t problem;
    AUTO_JSON json_t *document = json_loadb(text_get(&contents), contents.length, 0, &problem);
    if (!document)
        error_set(err, ERROR_INVALID, "line %d: %s", problem.line, problem.text);
    else if (layout_from_json(document, layout, err) == 0)
        return 0;
    layout_clear(layout);
    return error_wrap(err, "%s", path);
}

static int sync_folder(const char *folder, struct error *err)
{
    AUTO_CLOSE int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return fd < 0 || fsync(fd) < 0 ? error_errno(err, errno, "%s", folder) : 0;
}

int state_save(const char *folder, const struct layout *layout, struct error *err)
{
    AUTO_FREE char *path = xasprintf(LAYOUT_FILE, folder);
    AUTO_JSON json_t *document = layout_to_json(layout);
    AUTO_FREE char *text = json_dumps(document, JSON_INDENT(2));
    return file_replace(path, text, err);
}

int state_remove(const char *folder, struct error *err)
{
    AUTO_FREE char *path = xasprintf(LAYOUT_FILE, folder);
    return unlink(path) < 0 ? error_errno(err, errno, "%s", path) : sync_folder(folder, err);
}
