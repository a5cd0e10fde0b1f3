/* reports.h - the daemon's reports of jobs, in detail and in order of id. */
#pragma once
#include "batch/client.h"
#include "job/state.h"

typedef void batch_report_visitor(json_t *report, void *context);

/* Visits the jobs under `id`. One that has none is ERROR_NOT_FOUND. */
MUST_USE int batch_reports_of(struct batch_client *client, struct job_id id,
                              batch_report_visitor *visit, void *context, struct error *err);

/* Visits the jobs that have not ended. */
MUST_USE int batch_reports_live(struct batch_client *client, batch_report_visitor *visit,
                                void *context, struct error *err);

/* Visits those and the ones that have ended since `since_ms`, each once. Those that have ended
 * come after the others. */
MUST_USE int batch_reports_since(struct batch_client *client, int64_t since_ms,
                                 batch_report_visitor *visit, void *context, struct error *err);

/* The report of the last job under `id` that has not ended, or else of the last. */
json_t *batch_report_to_alter(struct batch_client *client, struct job_id id, struct error *err);

bool batch_report_ran_out_of_memory(const json_t *report);
