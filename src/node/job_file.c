#include "node/job_file.h"

#include <dirent.h>
#include <fcntl.h>
#include <glob.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/log.h"
#include "base/map.h"
#include "state/state.h"

static char *path_of(const struct local_node *n, const char *token)
{
    return xasprintf("%s/" STATUS_FOLDER "/%s", n->instance->state_folder, token);
}

int job_file_create(const struct node_job *job, struct error *err)
{
    AUTO_FREE char *path = path_of(job->node, job->record.token);
    return status_file_create(path, job->node->instance->host.name, err);
}

void job_file_remove(const struct node_job *job)
{
    AUTO_FREE char *path = path_of(job->node, job->record.token);
    unlink(path);
}

void job_file_read_context(const struct node_job *job, struct text *context)
{
    AUTO_FREE char *path = path_of(job->node, job->record.token);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    status_file_read_context(job->found_file >= 0 ? job->found_file : fd, context);
}

static int read_as_is(const struct node_job *job, struct status_file *file)
{
    if (job->found_file >= 0)
        return status_file_read_open(job->found_file, job->record.token, file, NULL);
    AUTO_FREE char *path = path_of(job->node, job->record.token);
    return status_file_read(path, file, NULL);
}

static bool needs_search(const struct node_job *job, const struct status_file *file)
{
    if (job->file_searched || job->earlier_boot || file->cause != END_NONE)
        return false;
    if (file->supervised)
        return file->damaged && !file->supervisor.pid && !job->file.supervisor.pid;
    /* A copy of the file, as from a backup, has no lock although its supervisor lives. */
    return file->damaged || !file->supervisor.pid || process_alive(file->supervisor);
}

static void take_if_wanted(const struct map *wanted, const char *link)
{
    AUTO_FREE char *path = process_file_path(link);
    struct node_job *job = path ? map_get(wanted, basename(path)) : NULL;
    pid_t holder = (pid_t)strtol(link + strlen("/proc/"), NULL, 10);
    struct statx status;
    /* Only we can have made it, so no user can offer another file in its place. Such a file may be
     * on a server that hangs, so the server is not asked. */
    if (!job || job->found_file >= 0 || holder == job->client.pid || holder == getpid() ||
        statx(AT_FDCWD, link, AT_STATX_DONT_SYNC, STATX_TYPE | STATX_UID, &status) < 0 ||
        !S_ISREG(status.stx_mode) || status.stx_uid != geteuid())
        return;
    AUTO_CLOSE int fd = open(link, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    struct status_file file;
    if (fd < 0 || status_file_read_open(fd, job->record.token, &file, NULL) < 0 || !file.supervised)
        return;
    /* A job has one token on all its hosts, and hosts that are containers may share /proc. */
    if (*file.host && !string_equal(file.host, job->node->instance->host.name))
        return;
    job->found_file = fd_take(&fd);
    if (!job->file.supervisor.pid)
        job->file.supervisor = process_identify(holder);
    log_notice("%s: its status file was removed or damaged; it is followed through its supervisor",
               job->name);
}

/* One search serves every job, since a cleaner removes all their files at once. */
static void search(struct local_node *n)
{
    struct map wanted = {0};
    struct node_job *job;
    struct status_file file;
    TAILQ_FOREACH (job, &n->jobs, link) {
        if ((job->phase == PHASE_RUNNING || job->phase == PHASE_KILLING) &&
            read_as_is(job, &file) == 0 && needs_search(job, &file)) {
            job->file_searched = true;
            map_put(&wanted, job->record.token, job);
        }
    }
    glob_t links = {0};
    glob("/proc/[0-9]*/fd/[0-9]*", GLOB_NOSORT, NULL, &links);
    for (size_t i = 0; i < links.gl_pathc; i++)
        take_if_wanted(&wanted, links.gl_pathv[i]);
    globfree(&links);
    map_clear(&wanted, NULL);
}

int job_file_read(struct node_job *job, struct status_file *file)
{
    if (read_as_is(job, file) < 0)
        return -1;
    if (needs_search(job, file)) {
        /* A request that the launcher has yet to read is open in no process. */
        if (launcher_has_requests(&job->node->launcher))
            return -1;
        search(job->node);
        if (read_as_is(job, file) < 0)
            return -1;
    }
    if (file->damaged && !file->supervisor.pid)
        file->supervisor = job->file.supervisor;
    if (file->damaged && !file->command.pid)
        file->command = job->file.command;
    return 0;
}

size_t job_files_remove_strays(const struct local_node *n)
{
    struct map known = {0};
    struct node_job *job;
    TAILQ_FOREACH (job, &n->jobs, link)
        map_put(&known, job->record.token, job);
    size_t supervised = 0;
    AUTO_FREE char *path = path_of(n, "");
    DIR *folder = opendir(path);
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        AUTO_FREE char *stray = path_of(n, entry->d_name);
        struct status_file file;
        if (map_get(&known, entry->d_name))
            continue;
        supervised += *entry->d_name != '.' && status_file_read(stray, &file, NULL) == 0 &&
                      file.supervised && file.cause == END_NONE;
        unlink(stray);
    }
    if (folder)
        closedir(folder);
    map_clear(&known, NULL);
    return supervised;
}
