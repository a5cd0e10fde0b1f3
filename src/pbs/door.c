#include "pbs/door.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/account.h"
#include "base/alloc.h"
#include "base/log.h"
#include "pbs/layout.h"
#include "pbs/notation.h"

/* Without pbs.server. It must be the same on every host. */
#define CLUSTER_SERVER "cluster"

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
    AUTO_FREE char *credential = site_credential_path(&door->session.site);
    door->clustered = access(credential, F_OK) == 0;
    door->server = pbs_door_server(door, (struct job_id){CLUSTER_FIRST_NUMBER, NO_MEMBER});
    return 0;
}

const char *pbs_door_server(const struct pbs_door *door, struct job_id id)
{
    if (door->config->pbs.server)
        return door->config->pbs.server;
    return door->clustered && id.number >= CLUSTER_FIRST_NUMBER ? CLUSTER_SERVER
                                                                : door->session.site.host.name;
}

int pbs_door_id(const struct pbs_door *door, const char *text, struct job_id *id, struct error *err)
{
    struct job_id number = {strtoll(text, NULL, 10), NO_MEMBER};
    return pbs_id_parse(text, pbs_door_server(door, number), id, err);
}

json_t *pbs_door_nodes(struct pbs_door *door, struct error *err)
{
    AUTO_JSON json_t *reply = session_ask(&door->session, json_pack("{ss}", "op", "nodes"), err);
    return reply ? json_copy(json_object_get(reply, "nodes")) : NULL;
}

void pbs_door_close(struct pbs_door *door)
{
    session_close(&door->session);
    config_free(door->config);
}

struct pbs_context pbs_door_context(const struct pbs_door *door)
{
    const char *host_name = door->clustered ? NULL : door->session.site.host.name;
    return (struct pbs_context){&door->config->pbs, host_name, door->server, door->user.text,
                                time(NULL)};
}

static bool depends_on_host(const struct pbs_demand *demand)
{
    bool depends = pbs_needs_layout(demand);
    for (size_t i = 0; i < demand->chunk_count; i++)
        depends = depends || demand->chunks[i].properties.count;
    return depends;
}

struct request *pbs_door_request(struct pbs_door *door, const struct pbs_plan *plan,
                                 const char *from, struct pbs_findings *findings)
{
    const struct pbs_config *config = &door->config->pbs;
    AUTO_REQUEST struct request *request =
        pbs_demand_request(&plan->demand, (int)config->shared_jobs_per_gpu);
    if (!depends_on_host(&plan->demand))
        return TAKE(request);
    struct error err;
    AUTO_JSON json_t *nodes = pbs_door_nodes(door, &err);
    if (!nodes) {
        pbs_refuse(findings, PBS_COMMAND_LINE, "%s", err.text);
        return NULL;
    }
    AUTO_HOSTS struct pbs_hosts hosts = {.own = from ? from : door->session.site.host.name,
                                         .clustered = door->clustered};
    pbs_hosts_read(&hosts, nodes, config);
    if (pbs_hosts_match(&hosts, &plan->demand, request, findings) < 0)
        return NULL;
    if (!pbs_needs_layout(&plan->demand))
        return TAKE(request);
    return pbs_lay_out(&hosts, &plan->demand, request, pbs_option_find(&plan->options, "I"),
                       findings);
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
