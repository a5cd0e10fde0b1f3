#include "pbs/client.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/log.h"
#include "pbs/notation.h"

int pbs_client_id(const struct batch_client *client, const char *text, struct job_id *id,
                  struct error *err)
{
    struct job_id number = {strtoll(text, NULL, 10), NO_INDEX};
    return pbs_id_parse(text, batch_client_server(client, number), id, err);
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

struct request *pbs_client_request(struct batch_client *client, struct batch_plan *plan,
                                   const char *from, struct batch_diagnostics *diags)
{
    struct batch_resources *resources = &plan->resources;
    struct request *request = batch_client_request(client, plan, from, plan->interactive, diags);
    if (!request || !resources->demand.least_hosts)
        return request;
    if (resources->hosts > 1) {
        const struct batch_option *cpus = batch_option_find(&plan->options, "l.ncpus");
        batch_warn(diags, cpus->line,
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
