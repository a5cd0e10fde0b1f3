#include "batch/client.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/account.h"
#include "base/alloc.h"
#include "base/log.h"
#include "batch/layout.h"
#include "launch/caller.h"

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

int batch_client_open(struct batch_client *client, const struct batch_dialect *dialect, bool strict,
                      struct error *err)
{
    *client = (struct batch_client){dialect, .user = account_label(geteuid())};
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
    client->server = batch_client_server(client, (struct job_id){CLUSTER_FIRST_NUMBER, NO_INDEX});
    return 0;
}

const char *batch_client_server(const struct batch_client *client, struct job_id id)
{
    if (client->config->pbs.server)
        return client->config->pbs.server;
    return client->clustered && id.number >= CLUSTER_FIRST_NUMBER
               ? CLUSTER_SERVER
               : client->session.instance.host.name;
}

json_t *batch_client_nodes(struct batch_client *client, struct error *err)
{
    AUTO_JSON json_t *reply = session_ask(&client->session, json_pack("{ss}", "op", "nodes"), err);
    return reply ? json_copy(json_object_get(reply, "nodes")) : NULL;
}

void batch_client_close(struct batch_client *client)
{
    session_close(&client->session);
    config_free(client->config);
}

struct batch_context batch_client_context(const struct batch_client *client)
{
    const char *host_name = client->clustered ? NULL : client->session.instance.host.name;
    return (struct batch_context){&client->config->pbs, host_name, client->server,
                                  client->user.text, time(NULL)};
}

static bool depends_on_host(const struct batch_client *client,
                            const struct batch_resources *resources)
{
    bool depends = batch_needs_layout(resources) || resources->required.count ||
                   resources->excluded.count ||
                   (client->clustered && resources->demand.most_hosts > 1);
    for (size_t i = 0; i < resources->chunk_count; i++)
        depends = depends || resources->chunks[i].properties.count;
    return depends;
}

static struct request *request_on(const struct batch_hosts *hosts, const struct pbs_config *config,
                                  struct batch_resources *resources, bool begins_here,
                                  struct batch_diagnostics *diags)
{
    if (resources->demand.least_hosts) {
        if (batch_hosts_spread(hosts, resources, diags) < 0)
            return NULL;
        resources->hosts = batch_resources_totals(resources).tasks;
    }
    AUTO_REQUEST struct request *request =
        batch_resources_request(resources, (int)config->shared_jobs_per_gpu);
    if (batch_hosts_match(hosts, resources, request, diags) < 0)
        return NULL;
    return batch_needs_layout(resources)
               ? batch_lay_out(hosts, resources, request, begins_here, diags)
               : TAKE(request);
}

struct request *batch_client_request(struct batch_client *client, struct batch_plan *plan,
                                     const char *from, bool begins_here,
                                     struct batch_diagnostics *diags)
{
    const struct pbs_config *config = &client->config->pbs;
    if (!depends_on_host(client, &plan->resources))
        return batch_resources_request(&plan->resources, (int)config->shared_jobs_per_gpu);
    struct error err;
    AUTO_JSON json_t *nodes = batch_client_nodes(client, &err);
    if (!nodes) {
        batch_refuse(diags, BATCH_COMMAND_LINE, "%s", err.text);
        return NULL;
    }
    AUTO_HOSTS struct batch_hosts hosts = {.own = from ? from : client->session.instance.host.name,
                                           .listing = client->dialect->nodes_command,
                                           .clustered = client->clustered};
    batch_hosts_read(&hosts, nodes, config);
    AUTO_REQUEST struct request *request =
        request_on(&hosts, config, &plan->resources, begins_here, diags);

    /* A job may have come to more cards than it named. */
    const struct pbs_queue *queue = pbs_config_queue(config, plan->queue);
    if (!request || !queue || queue->max_gpus == UNKNOWN ||
        request_gpus(request) <= queue->max_gpus)
        return TAKE(request);
    batch_refuse(diags, plan->resources.line,
                 "the job would have %" PRId64
                 " GPUs on its hosts, and the limit of queue %s is %" PRId64,
                 request_gpus(request), queue->name, queue->max_gpus);
    return NULL;
}

int batch_diagnostics_show(const struct batch_dialect *dialect,
                           const struct batch_diagnostics *diags)
{
    for (size_t i = 0; i < diags->warnings.count; i++)
        log_notice("warning: %s", diags->warnings.items[i]);
    for (size_t i = 0; i < diags->errors.count; i++)
        log_notice("%s%s", dialect->error_prefix, diags->errors.items[i]);
    return diags->errors.count ? -1 : 0;
}

json_t *batch_client_await_end(struct batch_client *client, struct job_id id, struct error *err)
{
    AUTO_JSON json_t *ended = session_ask(
        &client->session, json_pack("{ss s[s]}", "op", "wait", "ids", job_id_label(id).text), err);
    json_t *failed =
        json_object_get(json_array_get(json_object_get(ended, "unsuccessful"), 0), "id");
    if (!ended)
        return NULL;
    return failed ? session_ask(&client->session, json_pack("{ss sO}", "op", "show", "id", failed),
                                err)
                  : json_object();
}

json_t *batch_steering_request(const char *op, struct job_id id)
{
    json_t *body = caller_steering_request(op);
    json_object_set_new(body, "id", job_id_to_json(id));
    return body;
}
