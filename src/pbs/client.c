#include "pbs/client.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/account.h"
#include "base/alloc.h"
#include "base/log.h"
#include "pbs/layout.h"
#include "pbs/notation.h"

/* The default for pbs.server in a cluster. It must be the same on every host. */
#define CLUSTER_SERVER "cluster"

/* Nextflow, Snakemake and PSI/J read both streams from one pipe, and parse all that comes. */
static bool streams_are_one_pipe(void)
{
    struct stat output, errors;
    return fstat(STDOUT_FILENO, &output) == 0 && fstat(STDERR_FILENO, &errors) == 0 &&
           S_ISFIFO(output.st_mode) && output.st_dev == errors.st_dev &&
           output.st_ino == errors.st_ino;
}

int pbs_client_open(struct pbs_client *client, bool strict, struct error *err)
{
    *client = (struct pbs_client){.user = account_label(geteuid())};
    if ((streams_are_one_pipe() ? session_open_quietly : session_open)(&client->session, err) < 0)
        return -1;
    client->config = config_read(client->session.instance.config_file, err);
    if (!client->config && !strict) {
        log_notice("warning: %s", err->text);
        client->config = config_parse("", err);
    }
    if (!client->config)
        return -1;
    AUTO_FREE char *credential = instance_credential_path(&client->session.instance);
    client->clustered = access(credential, F_OK) == 0;
    client->server = pbs_client_server(client, (struct job_id){CLUSTER_FIRST_NUMBER, NO_INDEX});
    return 0;
}

const char *pbs_client_server(const struct pbs_client *client, struct job_id id)
{
    if (client->config->pbs.server)
        return client->config->pbs.server;
    return client->clustered && id.number >= CLUSTER_FIRST_NUMBER
               ? CLUSTER_SERVER
               : client->session.instance.host.name;
}

int pbs_client_id(const struct pbs_client *client, const char *text, struct job_id *id,
                  struct error *err)
{
    struct job_id number = {strtoll(text, NULL, 10), NO_INDEX};
    return pbs_id_parse(text, pbs_client_server(client, number), id, err);
}

json_t *pbs_client_nodes(struct pbs_client *client, struct error *err)
{
    AUTO_JSON json_t *reply = session_ask(&client->session, json_pack("{ss}", "op", "nodes"), err);
    return reply ? json_copy(json_object_get(reply, "nodes")) : NULL;
}

void pbs_client_close(struct pbs_client *client)
{
    session_close(&client->session);
    config_free(client->config);
}

struct pbs_context pbs_client_context(const struct pbs_client *client)
{
    const char *host_name = client->clustered ? NULL : client->session.instance.host.name;
    return (struct pbs_context){&client->config->pbs, host_name, client->server, client->user.text,
                                time(NULL)};
}

static bool depends_on_host(const struct pbs_resources *resources)
{
    bool depends = pbs_needs_layout(resources);
    for (size_t i = 0; i < resources->chunk_count; i++)
        depends = depends || resources->chunks[i].properties.count;
    return depends;
}

struct request *pbs_client_request(struct pbs_client *client, const struct pbs_plan *plan,
                                   const char *from, struct pbs_diagnostics *diags)
{
    const struct pbs_config *config = &client->config->pbs;
    AUTO_REQUEST struct request *request =
        pbs_resources_request(&plan->resources, (int)config->shared_jobs_per_gpu);
    if (!depends_on_host(&plan->resources))
        return TAKE(request);
    struct error err;
    AUTO_JSON json_t *nodes = pbs_client_nodes(client, &err);
    if (!nodes) {
        pbs_refuse(diags, PBS_COMMAND_LINE, "%s", err.text);
        return NULL;
    }
    AUTO_HOSTS struct pbs_hosts hosts = {.own = from ? from : client->session.instance.host.name,
                                         .clustered = client->clustered};
    pbs_hosts_read(&hosts, nodes, config);
    if (pbs_hosts_match(&hosts, &plan->resources, request, diags) < 0)
        return NULL;
    if (!pbs_needs_layout(&plan->resources))
        return TAKE(request);
    return pbs_lay_out(&hosts, &plan->resources, request, pbs_option_find(&plan->options, "I"),
                       diags);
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

int pbs_diagnostics_show(const struct pbs_diagnostics *diags)
{
    for (size_t i = 0; i < diags->warnings.count; i++)
        log_notice("warning: %s", diags->warnings.items[i]);
    for (size_t i = 0; i < diags->errors.count; i++)
        log_notice("%s", diags->errors.items[i]);
    return diags->errors.count ? -1 : 0;
}
