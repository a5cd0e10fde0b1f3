/* client.h - what the PBS commands share: the daemon session, the settings and the server name. */
#pragma once
#include "api/session.h"
#include "config/config.h"
#include "job/id.h"
#include "job/state.h"
#include "pbs/host.h"
#include "pbs/plan.h"

/* Torque's error 15001, as a shell sees it. */
#define PBS_EXIT_UNKNOWN_JOB 153

/* Returned in place of an exit status by a command that has reported bad arguments. */
#define PBS_MISUSED (-1)

struct pbs_client {
    struct session session;
    struct config *config;
    bool clustered;
    const char *server; /* of new jobs */
    struct label user;
};

/* Does not connect yet. Unless `strict`, a bad gpulot.yaml is only a warning, so that users can
 * still manage their jobs. Call pbs_client_close even if this fails. */
MUST_USE int pbs_client_open(struct pbs_client *client, bool strict, struct error *err);
void pbs_client_close(struct pbs_client *client);

/* Borrows from the client. */
struct pbs_context pbs_client_context(const struct pbs_client *client);

/* The server name in a job's id. A host in a cluster keeps its own name for its earlier jobs. */
const char *pbs_client_server(const struct pbs_client *client, struct job_id id);

/* As pbs_id_parse, with that server. */
MUST_USE int pbs_client_id(const struct pbs_client *client, const char *text, struct job_id *id,
                           struct error *err);

/* Every host, as the `nodes` operation lists them. */
json_t *pbs_client_nodes(struct pbs_client *client, struct error *err);

/* The plan's request for the current hosts. `from` is the submitting host, or NULL for this host.
 * On failure, adds a diagnostic and returns NULL. */
struct request *pbs_client_request(struct pbs_client *client, const struct pbs_plan *plan,
                                   const char *from, struct pbs_diagnostics *diags);

/* Shows what went wrong with the job `operand`, and returns the exit status for it. */
int pbs_complain_of_job(const char *operand, const struct error *err);

/* Prints the diagnostics. Returns -1 if any is an error. */
int pbs_diagnostics_show(const struct pbs_diagnostics *diags);
