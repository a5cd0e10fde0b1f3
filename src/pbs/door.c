#include "pbs/door.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/account.h"
#include "base/log.h"

/* Nextflow, Snakemake and PSI/J read both streams from one pipe, and parse all that comes. */
static bool streams_are_one_pipe(void)
{
    struct stat output, errors;
    return fstat(STDOUT_FILENO, &output) == 0 && fstat(STDERR_FILENO, &errors) == 0 &&
           S_ISFIFO(output.st_mode) && output.st_dev == errors.st_dev &&
           output.st_ino == errors.st_ino;
}

int pbs_door_open(struct pbs_door *door, bool strict, struct error *err)
{
    *door = (struct pbs_door){.user = account_label(geteuid())};
    if ((streams_are_one_pipe() ? session_open_quietly : session_open)(&door->session, err) < 0)
        return -1;
    door->config = config_read(door->session.site.config_file, err);
    if (!door->config && !strict) {
        log_notice("warning: %s", err->text);
        door->config = config_parse("", err);
    }
    if (!door->config)
        return -1;
    door->server = door->config->pbs.server;
    if (!door->server)
        door->server = door->session.site.host.name;
    return 0;
}

void pbs_door_close(struct pbs_door *door)
{
    session_close(&door->session);
    config_free(door->config);
}

struct pbs_context pbs_door_context(const struct pbs_door *door)
{
    return (struct pbs_context){&door->config->pbs, door->session.site.host.name, door->server,
                                door->user.text, time(NULL)};
}

static bool depends_on_host(const struct pbs_demand *demand)
{
    bool depends = demand->whole_hosts;
    for (size_t i = 0; i < demand->chunk_count; i++)
        depends = depends || demand->chunks[i].properties.count;
    return depends;
}

struct request *pbs_door_request(struct pbs_door *door, const struct pbs_plan *plan,
                                 struct pbs_findings *findings)
{
    const struct pbs_config *config = &door->config->pbs;
    AUTO_REQUEST struct request *request =
        pbs_demand_request(&plan->demand, (int)config->shared_jobs_per_gpu);
    if (!depends_on_host(&plan->demand))
        return TAKE(request);
    struct error err;
    AUTO_JSON json_t *node = session_ask(&door->session, json_pack("{ss}", "op", "gpus"), &err);
    if (!node) {
        pbs_refuse(findings, PBS_COMMAND_LINE, "%s", err.text);
        return NULL;
    }
    AUTO_HOST struct pbs_host host = {0};
    pbs_host_read(&host, node, config);
    return pbs_host_match(&host, &plan->demand, request, findings) < 0 ? NULL : TAKE(request);
}

json_t *pbs_door_jobs(struct pbs_door *door, struct job_id id, struct error *err)
{
    AUTO_JSON json_t *jobs = session_jobs(
        &door->session,
        json_pack("{ss sb sb}", "id", job_id_label(id).text, "all", true, "detail", true), err);
    if (jobs && json_array_size(jobs) == 0) {
        error_set(err, ERROR_NOT_FOUND, "no job %s", job_id_label(id).text);
        return NULL;
    }
    return TAKE(jobs);
}

int pbs_complain_of_job(const char *operand, const struct error *err)
{
    if (err->kind != ERROR_NOT_FOUND) {
        log_notice("%s", err->text);
        return 1;
    }
    log_notice("Unknown Job Id Error %s (%s)", operand, err->text);
    return PBS_EXIT_UNKNOWN_JOB;
}

int pbs_findings_show(const struct pbs_findings *findings)
{
    for (size_t i = 0; i < findings->warnings.count; i++)
        log_notice("warning: %s", findings->warnings.items[i]);
    for (size_t i = 0; i < findings->errors.count; i++)
        log_notice("%s", findings->errors.items[i]);
    return findings->errors.count ? -1 : 0;
}
