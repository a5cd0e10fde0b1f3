#include "pbs/client.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/log.h"

int pbs_client_check_server(const struct batch_client *client, const char *name, struct error *err)
{
    if (batch_same_host(name, client->server))
        return 0;
    return error_set(err, ERROR_INVALID, "Unknown server %.80s; this one is %s", name,
                     client->server);
}

static const char *server_of(const struct batch_client *client, const char *id)
{
    return batch_client_server(client, job_id_whole(strtoll(id, NULL, 10)));
}

int pbs_client_id(const struct batch_client *client, const char *text, struct job_id *id,
                  struct error *err)
{
    return pbs_id_parse(text, server_of(client, text), id, err);
}

int pbs_client_range(const struct batch_client *client, const char *text, struct pbs_range *range,
                     struct error *err)
{
    return pbs_range_parse(text, server_of(client, text), range, err);
}

struct range_visit {
    const struct pbs_range *range;
    batch_report_visitor *visit;
    void *context;
    bool found;
};

static void visit_in_range(json_t *report, void *context)
{
    struct range_visit *visit = context;
    if (!pbs_range_has(visit->range, job_id_of_key(report, "id").index))
        return;
    visit->found = true;
    visit->visit(report, visit->context);
}

int pbs_client_visit(struct batch_client *client, const struct pbs_range *range,
                     batch_report_visitor *visit, void *context, struct error *err)
{
    struct range_visit within = {range, visit, context, false};
    if (batch_reports_of(client, range->id, visit_in_range, &within, err) < 0)
        return -1;
    return within.found ? 0
                        : error_set(err, ERROR_NOT_FOUND, "job %s has no member in that range",
                                    job_id_label(range->id).text);
}

int pbs_complain_of_job(const struct batch_client *client, const char *operand,
                        const struct error *err)
{
    if (err->kind != ERROR_NOT_FOUND) {
        log_notice("%s", err->text);
        return 1;
    }
    if (pbs_client_is_pro(client))
        log_notice("Unknown Job Id %s", operand);
    else
        log_notice("Unknown Job Id Error %s (%s)", operand, err->text);
    return PBS_EXIT_UNKNOWN_JOB;
}

struct request *pbs_client_request(struct batch_client *client, struct batch_plan *plan,
                                   const char *from, struct batch_diagnostics *diags)
{
    struct batch_resources *resources = &plan->resources;
    struct request *request = batch_client_request(client, plan, from, plan->interactive, diags);
    if (!request || !resources->demand.least_hosts)
        return request;
    if (resources->hosts > 1) {
        const struct batch_option *cpus = batch_option_find(&plan->options, "l.ncpus");
        /* qalter may be what divides it. */
        batch_warn(diags, cpus->line == BATCH_STORED ? BATCH_COMMAND_LINE : cpus->line,
                   "no one host holds this job, so it is divided among %" PRId64
                   "; its script runs on the first, and mpirun or pbsdsh reaches the rest",
                   resources->hosts);
        return request;
    }
    /* It was not divided, so it asks for what it would with no demand. */
    request->groups->arrangement = resources->arrangement = TASKS_ANYWHERE;
    resources->hosts = UNKNOWN;
    resources->demand = (struct batch_demand){0};
    return request;
}
