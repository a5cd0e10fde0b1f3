#include "batch/mpi.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/exit.h"
#include "base/log.h"
#include "batch/login.h"
#include "batch/notation.h"
#include "batch/spawn.h"
#include "batch/spool.h"

#define HOST_FILE "hostfile"

/* As ssh exits when it cannot run the command at all. */
#define EXIT_NOT_REACHED 255

int batch_mpi_write_files(const struct batch_job *job, const char *folder, const char *spool,
                          struct error *err)
{
    size_t count = 0;
    AUTO_FREE struct batch_node *nodes = batch_job_nodes(job, &count);
    AUTO_TEXT struct text lines = {0};
    for (size_t i = 0; i < count; i++) {
        if (nodes[i].slots)
            text_addf(&lines, "%s slots=%" PRId64 "\n", nodes[i].name, nodes[i].slots);
    }
    AUTO_FREE char *host_file = xasprintf("%s/" HOST_FILE, spool),
                   *link = xasprintf("%s/" BATCH_REMOTE_SHELL, folder);
    AUTO_FREE char *program = batch_program(job->dialect);
    /* Another of the job's hosts may see the same folder. */
    if (symlink(program, link) < 0 && errno != EEXIST)
        return error_errno(err, errno, "%s", link);
    return batch_spool_write(host_file, &lines, err);
}

void batch_mpi_variables(const char *folder, const char *spool, struct strings *changes)
{
    /* Open MPI would take the job's variables to mean that the real scheduler is here. */
    strings_add(changes, "OMPI_MCA_ras=^tm,slurm");
    strings_add(changes, "OMPI_MCA_plm=rsh");
    strings_addf(changes, "OMPI_MCA_plm_rsh_agent=%s/" BATCH_REMOTE_SHELL, folder);
    strings_add(changes, "OMPI_MCA_plm_rsh_no_tree_spawn=1");
    strings_addf(changes, "OMPI_MCA_orte_default_hostfile=%s/" HOST_FILE, spool);
    strings_add(changes, "OMPI_MCA_rmaps_base_oversubscribe=1");

    /* Open MPI 5 has the same under other names. */
    strings_add(changes, "PRTE_MCA_ras=^pbs,slurm");
    strings_add(changes, "PRTE_MCA_plm=ssh");
    strings_addf(changes, "PRTE_MCA_plm_ssh_agent=%s/" BATCH_REMOTE_SHELL, folder);
    strings_add(changes, "PRTE_MCA_plm_ssh_no_tree_spawn=1");
    strings_addf(changes, "PRTE_MCA_prte_default_hostfile=%s/" HOST_FILE, spool);
    strings_add(changes, "PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe");

    /* MPICH reads the hosts from the dialect's own variables. */
    strings_add(changes, "HYDRA_LAUNCHER=rsh");
    strings_addf(changes, "HYDRA_LAUNCHER_EXEC=%s/" BATCH_REMOTE_SHELL, folder);
    /* It would send this host's masks to the others. Our remote shell takes the rest there. */
    strings_add(changes, "HYDRA_ENV=none");
}

static int run_on(const struct batch_job *job, const char *host, char *line, struct error *err)
{
    size_t count = 0, place = 0;
    AUTO_FREE struct batch_node *nodes = batch_job_nodes(job, &count);
    while (place < count && !batch_same_host(nodes[place].name, host))
        place++;
    if (place == count)
        return error_set(err, ERROR_REFUSED, "%.80s is not one of the hosts of job %s", host,
                         job_id_label(job->id).text);
    AUTO_FREE char *environment = batch_spool_path(BATCH_ENVIRONMENT_FILE);
    struct batch_spawn spawn = {job->dialect, job->id, environment,
                                (char *[]){"/bin/sh", "-c", line, NULL},
                                .patience_ms = BATCH_BRIEF_PATIENCE_MS};
    struct batch_task task = {nodes[place].name, .slot = nodes[place].first_slot};
    if (batch_spawn_run(&spawn, &task, 1, err) < 0)
        return -1;
    return task.wait_status == UNKNOWN ? EXIT_NOT_REACHED : exit_code_of(task.wait_status);
}

int batch_remote_shell(const struct batch_dialect *dialect, char **words)
{
    /* The launchers add ssh's or rsh's switches, such as -x. */
    while (*words && **words == '-')
        words++;
    if (!words[0] || !words[1]) {
        log_notice("give a host and a command");
        return EXIT_NOT_REACHED;
    }
    AUTO_TEXT struct text line = {0};
    for (char **word = words + 1; *word; word++)
        text_addf(&line, "%s%s", word == words + 1 ? "" : " ", *word);

    struct error err;
    AUTO_JSON json_t *manifest = batch_spool_manifest(&err);
    AUTO_JOB struct batch_job job;
    batch_job_read(&job, dialect, manifest);
    int status = manifest ? run_on(&job, words[0], line.data, &err) : -1;
    if (status < 0)
        log_notice("%s", err.text);
    return status < 0 ? EXIT_NOT_REACHED : status;
}
