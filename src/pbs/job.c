#include "pbs/job.h"

#include <sys/stat.h>

#include "base/alloc.h"
#include "launch/job_folder.h"
#include "pbs/paths.h"

char *pbs_job_name(const struct batch_job *job)
{
    return job->id.index == NO_INDEX ? xstrdup(job->name)
                                     : xasprintf("%s-%d", job->name, job->id.index);
}

static bool is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

char *pbs_job_path(const struct batch_job *job, enum batch_stream stream,
                   const struct text *environment)
{
    struct pbs_path_facts facts = {&job->options, job->name,   job->id,  job->directory,
                                   job->home,     environment, is_folder};
    return pbs_path_of(&facts, stream);
}

char *pbs_job_start_directory(const struct batch_job *job)
{
    const char *given = batch_option_value(&job->options, "d");
    return batch_job_resolve(job, given                                      ? given
                                  : batch_option_find(&job->options, "l.wd") ? "."
                                                                             : "~");
}

char *pbs_job_sandbox(const struct batch_job *job)
{
    const char *sandbox = batch_option_value(&job->options, "W.sandbox");
    const char *folder = getenv(JOB_FOLDER_VARIABLE);
    return sandbox && strcasecmp(sandbox, "private") == 0
               ? xasprintf("%s/tmp", folder ? folder : "")
               : NULL;
}

/* No brackets, unlike an array job's PBS id: scripts leave these paths unquoted. */
char *pbs_job_node_file(const struct batch_job *job, const char *spool)
{
    return xasprintf("%s/%s.%s", spool, job_id_label(job->id).text, job->server);
}

void pbs_job_take_name(struct batch_job *job)
{
    const char *name = batch_option_value(&job->options, "N");
    if (name) {
        free(job->name);
        job->name = xstrdup(name);
    }
}
