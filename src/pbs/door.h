/* door.h - what the PBS commands share: the daemon, the settings and this server's name. */
#pragma once
#include "api/session.h"
#include "config/config.h"
#include "pbs/host.h"
#include "pbs/plan.h"
#include "request/job_id.h"

/* Torque's error 15001, as a shell sees it. */
#define PBS_EXIT_UNKNOWN_JOB 153

/* From a command that has said what was wrong with its arguments, in place of an exit status. */
#define PBS_MISUSED (-1)

struct pbs_door {
    struct session session;
    struct config *config;
    const char *server;
    struct label user;
};

/* Reaches no daemon yet. Unless `strict`, a bad gpulot.yaml is only shown, so that jobs stay within
 * reach. Call pbs_door_close even if it fails. */
MUST_USE int pbs_door_open(struct pbs_door *door, bool strict, struct error *err);
void pbs_door_close(struct pbs_door *door);

/* Borrows from the door. */
struct pbs_context pbs_door_context(const struct pbs_door *door);

/* The plan's request, for this host. NULL, with a finding, if it cannot be made. */
struct request *pbs_door_request(struct pbs_door *door, const struct pbs_plan *plan,
                                 struct pbs_findings *findings);

/* A job, or an array's members, in detail. ERROR_NOT_FOUND if there is none. */
json_t *pbs_door_jobs(struct pbs_door *door, struct job_id id, struct error *err);

/* Shows what went wrong with the job `operand`, and returns the exit status for it. */
int pbs_complain_of_job(const char *operand, const struct error *err);

/* Shows the findings. Returns -1 if any is an error. */
int pbs_findings_show(const struct pbs_findings *findings);
