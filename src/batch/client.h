/* client.h - what a dialect's commands share: the daemon session and the settings. */
#pragma once
#include "api/session.h"
#include "batch/dialect.h"
#include "batch/host.h"
#include "config/config.h"

/* Returned in place of an exit status by a command that has reported bad arguments. */
#define BATCH_MISUSED (-1)

struct batch_client {
    const struct batch_dialect *dialect;
    struct session session;
    struct config *config;
    bool clustered;
    const char *server; /* of new jobs; Slurm's name of the cluster */
    struct label user;
};

/* Does not connect yet. Unless `strict`, a bad gpulot.yaml is only a warning, so that users can
 * still manage their jobs. Call batch_client_close even if this fails. */
MUST_USE int batch_client_open(struct batch_client *client, const struct batch_dialect *dialect,
                               bool strict, struct error *err);
void batch_client_close(struct batch_client *client);
#define AUTO_CLIENT AUTO(batch_client_close)

/* Borrows from the client. */
struct batch_context batch_client_context(const struct batch_client *client);

/* The server name in a job's id. A host in a cluster keeps its own name for its earlier jobs. */
const char *batch_client_server(const struct batch_client *client, struct job_id id);

/* Every host, as the `nodes` operation lists them. */
json_t *batch_client_nodes(struct batch_client *client, struct error *err);

/* The plan's request for the current hosts, among which it divides a plan that has a demand. `from`
 * is the submitting host, or NULL for this host. With `begins_here` that host comes first. On
 * failure, adds a diagnostic and returns NULL. */
struct request *batch_client_request(struct batch_client *client, struct batch_plan *plan,
                                     const char *from, bool begins_here,
                                     struct batch_diagnostics *diags);

/* Prints the diagnostics. Returns -1 if any is an error. */
int batch_diagnostics_show(const struct batch_dialect *dialect,
                           const struct batch_diagnostics *diags);

/* Waits for the end of a job or a whole array. Returns the report of its first job that did not
 * succeed, or else an empty object. */
json_t *batch_client_await_end(struct batch_client *client, struct job_id id, struct error *err);

/* The start of a request `op` that a daemon of release 0.1.0 must refuse. */
json_t *batch_steering_request(const char *op, struct job_id id);
