/* client.h - what the PBS commands share: jobs' ids, and the request for a plan. */
#pragma once
#include "batch/client.h"
#include "batch/reports.h"
#include "pbs/job.h"
#include "pbs/notation.h"
#include "pbs/plan.h"

/* Torque's error 15001, as a shell sees it. */
#define PBS_EXIT_UNKNOWN_JOB 153

static inline bool pbs_client_is_pro(const struct batch_client *client)
{
    return client->config->pbs.dialect == PBS_PRO;
}

/* Refuses any server but the client's. */
MUST_USE int pbs_client_check_server(const struct batch_client *client, const char *name,
                                     struct error *err);

/* As pbs_id_parse and pbs_range_parse, with the server that the job would have. */
MUST_USE int pbs_client_id(const struct batch_client *client, const char *text, struct job_id *id,
                           struct error *err);
MUST_USE int pbs_client_range(const struct batch_client *client, const char *text,
                              struct pbs_range *range, struct error *err);

/* Visits the reports of the jobs in the range. Having none is ERROR_NOT_FOUND. */
MUST_USE int pbs_client_visit(struct batch_client *client, const struct pbs_range *range,
                              batch_report_visitor *visit, void *context, struct error *err);

/* Shows what went wrong with the job `operand`, and returns the exit status for it. */
int pbs_complain_of_job(const struct batch_client *client, const char *operand,
                        const struct error *err);

/* As batch_client_request, and warns if the job is divided among hosts. */
struct request *pbs_client_request(struct batch_client *client, struct batch_plan *plan,
                                   const char *from, struct batch_diagnostics *diags);
