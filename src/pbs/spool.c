#include "pbs/spool.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "pbs/variables.h"

#define FOLDER_FLAGS (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

static void each_entry(const char *folder, void (*visit)(const char *path))
{
    DIR *entries = opendir(folder);
    for (const struct dirent *entry; entries && (entry = readdir(entries));) {
        AUTO_FREE char *path = xasprintf("%s/%s", folder, entry->d_name);
        if (!string_equal(entry->d_name, ".") && !string_equal(entry->d_name, ".."))
            visit(path);
    }
    if (entries)
        closedir(entries);
}

static void remove_file(const char *path)
{
    unlink(path);
}

static void remove_if_unused(const char *folder)
{
    AUTO_CLOSE int fd = open(folder, FOLDER_FLAGS);
    if (fd < 0 || flock(fd, LOCK_EX | LOCK_NB) < 0)
        return;
    each_entry(folder, remove_file);
    rmdir(folder);
}

/* Local, short and closed to others, whichever daemon runs it. It is not in /run/lock with the
 * user's private socket, since that has only a few MiB, which anyone can fill. */
static int make_folder(struct pbs_spool *spool, struct error *err)
{
    AUTO_INSTANCE struct instance instance = {0};
    if (instance_find(&instance, INSTANCE_PRIVATE, err) < 0)
        return -1;
    if (!getenv("GPULOT_RUNTIME_DIR")) {
        free(instance.socket_folder);
        instance.socket_folder = xasprintf("/tmp/gpulot-%u", geteuid());
    }
    if (instance_make_socket_folder(&instance, err) < 0)
        return -1;
    AUTO_FREE char *parent = xasprintf("%s/pbs", instance.socket_folder);
    if (folder_make(parent, 0700, err) < 0)
        return -1;
    /* Lock the parent, or another job could remove our folder before we have locked it. */
    AUTO_CLOSE int turn = open(parent, FOLDER_FLAGS);
    if (turn < 0 || TEMP_FAILURE_RETRY(flock(turn, LOCK_EX)) < 0)
        return error_errno(err, errno, "%s", parent);
    each_entry(parent, remove_if_unused);
    AUTO_FREE char *folder = xasprintf("%s/XXXXXX", parent);
    if (!mkdtemp(folder) || (spool->lock = open(folder, FOLDER_FLAGS)) < 0 ||
        flock(spool->lock, LOCK_EX) < 0)
        return error_errno(err, errno, "%s", folder);
    spool->folder = TAKE(folder);
    return 0;
}

static int write_file(const char *path, const char *contents, struct error *err)
{
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0700);
    if (fd < 0)
        return error_errno(err, errno, "%s", path);
    if (fd_write_all(fd, contents, strlen(contents), err) < 0)
        return error_wrap(err, "%s", path);
    return close(fd_take(&fd)) < 0 ? error_errno(err, errno, "%s", path) : 0;
}

static void list_allocation(const struct pbs_job *job, struct text *nodes, struct text *gpus)
{
    for (size_t i = 0; i < json_array_size(job->tasks); i++) {
        const json_t *task = json_array_get(job->tasks, i), *cards = json_object_get(task, "gpus");
        const char *host = json_get_string(task, "host", "");
        for (int64_t slots = pbs_task_number(job, task, "slots", 1); slots > 0; slots--)
            text_addf(nodes, "%s\n", host);
        for (size_t j = 0; j < json_array_size(cards); j++)
            text_addf(gpus, "%s-gpu%d\n", host,
                      (int)json_get_integer(json_array_get(cards, j), "index", UNKNOWN));
    }
}

int pbs_spool_create(struct pbs_spool *spool, const struct pbs_job *job, const json_t *manifest,
                     struct error *err)
{
    if (make_folder(spool, err) < 0)
        return -1;
    /* No brackets, unlike an array job's PBS id: scripts leave these paths unquoted. */
    AUTO_FREE char *node_file =
        xasprintf("%s/%s.%s", spool->folder, job_id_label(job->id).text, job->server);
    AUTO_FREE char *gpu_file = xasprintf("%sgpu", node_file);
    AUTO_FREE char *script = json_get_bytes(manifest, "script");
    spool->script = xasprintf("%s.SC", node_file);
    AUTO_TEXT struct text nodes = {0}, gpus = {0};
    list_allocation(job, &nodes, &gpus);
    if (write_file(node_file, text_get(&nodes), err) < 0 ||
        (gpus.length && write_file(gpu_file, gpus.data, err) < 0) ||
        (script && write_file(spool->script, script, err) < 0))
        return -1;

    AUTO_STRINGS struct strings variables = {0};
    pbs_variables_at_start(job, manifest, &variables);
    strings_addf(&variables, "PBS_NODEFILE=%s", node_file);
    strings_addf(&variables, "PBS_GPUFILE=%s", gpu_file);
    for (size_t i = 0; i < variables.count; i++) {
        char *value = variables.items[i];
        const char *name = strsep(&value, "=");
        setenv(name, value, true);
    }
    pbs_commands_reach();
    return 0;
}

void pbs_spool_remove(struct pbs_spool *spool)
{
    if (spool->folder) {
        each_entry(spool->folder, remove_file);
        rmdir(spool->folder);
    }
    fd_close(&spool->lock);
    free(TAKE(spool->folder));
    free(TAKE(spool->script));
}
