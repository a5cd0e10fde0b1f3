#include "batch/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/environment.h"
#include "base/file.h"
#include "base/host.h"
#include "batch/mpi.h"
#include "launch/job_folder.h"
#include "launch/tree.h"

#define MANIFEST_FILE "manifest"

int batch_spool_write(const char *path, const struct text *contents, struct error *err)
{
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0700);
    if (fd < 0)
        return error_errno(err, errno, "%s", path);
    if (fd_write_all(fd, text_get(contents), contents->length, err) < 0)
        return error_wrap(err, "%s", path);
    return close(fd_take(&fd)) < 0 ? error_errno(err, errno, "%s", path) : 0;
}

char *batch_spool_path(const char *name)
{
    const char *folder = getenv(JOB_FOLDER_VARIABLE);
    AUTO(host_identity_clear) struct host_identity host = {0};
    if (!folder || host_identify(&host, NULL) < 0)
        return NULL;
    /* The prefix keeps a host from being named as the scratch folder is. */
    return xasprintf("%s/on-%s%s%s", folder, host.name, *name ? "/" : "", name);
}

json_t *batch_spool_manifest(struct error *err)
{
    AUTO_FREE char *path = batch_spool_path(MANIFEST_FILE);
    json_t *manifest = path ? json_load_file(path, 0, NULL) : NULL;
    if (!manifest)
        error_set(err, ERROR_NOT_FOUND, "this is not inside a batch job");
    return manifest;
}

void batch_set_variables(const struct strings *changes)
{
    for (size_t i = 0; i < changes->count; i++) {
        AUTO_FREE char *name = xstrdup(changes->items[i]);
        char *value = name;
        strsep(&value, "=");
        if (value)
            setenv(name, value, true);
        else
            unsetenv(name);
    }
}

char *batch_commands_folder(const struct batch_dialect *dialect)
{
    AUTO_FREE char *relative = xasprintf("../lib/gpulot/%s", dialect->name);
    AUTO_FREE char *path = path_beside_program(relative);
    return path_absolute(path);
}

void batch_commands_reach(const struct batch_dialect *dialect)
{
    AUTO_FREE char *commands = batch_commands_folder(dialect);
    const char *path = getenv("PATH");
    /* An installed scheduler's commands of the same names would not know this job. */
    AUTO_FREE char *longer = xasprintf("%s:%s", commands, path ? path : BATCH_LOGIN_PATH);
    if (!path || !strstr(path, commands))
        setenv("PATH", longer, true);
}

/* Each is some site's name for it. Scripts empty it with rm -rf $NAME/..., so all must be set.
 */
static const char *const scratch_names[] = {"SCRATCHDIR", "PBS_JOBFS", "SLURM_TMPDIR"};

bool batch_names_scratch(const char *variable)
{
    return string_index(scratch_names, ARRAY_LEN(scratch_names), variable) >= 0;
}

void batch_spool_variables(const struct batch_job *job, const char *folder, const char *spool,
                           bool has_tmpdir, struct strings *changes)
{
    for (size_t i = 0; i < ARRAY_LEN(scratch_names); i++)
        strings_addf(changes, "%s=%s/tmp", scratch_names[i], folder);
    if (!has_tmpdir)
        strings_addf(changes, "TMPDIR=%s/tmp", folder);
    batch_mpi_variables(folder, spool, changes);
    job->dialect->add_variables(job, spool, changes);
}

/* A daemon of release 0.1.0 names no folder, and passes on that of a job which submitted this one.
 * Ours is then left for a later job to remove. */
static int adopt_folder(struct error *err)
{
    const char *tokens = getenv(TOKEN_VARIABLE), *named = getenv(JOB_FOLDER_VARIABLE);
    const char *comma = tokens ? strrchr(tokens, ',') : NULL;
    AUTO_FREE char *folder = job_folder_path(NULL, comma ? comma + 1 : tokens ? tokens : "");
    if (named && string_equal(basename(named), basename(folder)))
        return 0;
    setenv(JOB_FOLDER_VARIABLE, folder, true);
    return MIN(job_folder_make(folder, err), 0);
}

static int write_named(const char *name, const struct text *contents, struct error *err)
{
    AUTO_FREE char *path = batch_spool_path(name);
    return batch_spool_write(path, contents, err);
}

static int write_records(const json_t *manifest, const char *script, struct error *err)
{
    AUTO_TEXT struct text record = {0}, environment = {0}, text = {0};
    AUTO_FREE char *json = json_compact(manifest);
    text_add(&record, json);
    environment_capture(&environment);
    text_add(&text, script ? script : "");
    if (write_named(MANIFEST_FILE, &record, err) < 0 ||
        write_named(BATCH_ENVIRONMENT_FILE, &environment, err) < 0)
        return -1;
    return script ? write_named(BATCH_SCRIPT_FILE, &text, err) : 0;
}

int batch_spool_create(const struct batch_job *job, const json_t *manifest, const char *script,
                       struct error *err)
{
    if (adopt_folder(err) < 0)
        return -1;
    const struct batch_dialect *dialect = job->dialect;
    const char *tmpdir = getenv("TMPDIR");
    AUTO_FREE char *folder = xstrdup(getenv(JOB_FOLDER_VARIABLE));
    AUTO_FREE char *scratch = xasprintf("%s/tmp", folder), *spool = batch_spool_path("");
    if (!spool)
        return error_set(err, ERROR_INVALID, "the job's GPULOT_NODE is not a host's name");
    if (folder_make(scratch, 0700, err) < 0 || folder_make(spool, 0700, err) < 0 ||
        batch_mpi_write_files(job, folder, spool, err) < 0 ||
        (dialect->write_files && dialect->write_files(job, spool, err) < 0))
        return -1;

    AUTO_STRINGS struct strings changes = {0};
    batch_spool_variables(job, folder, spool, tmpdir && *tmpdir, &changes);
    strings_addf(&changes, BATCH_SUPERVISOR_VARIABLE "=%d", getppid());
    batch_set_variables(&changes);
    batch_commands_reach(dialect);
    return write_records(manifest, script, err);
}
