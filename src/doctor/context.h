/* context.h - the facts that `gpulot doctor` gathers about this host, and its findings. The doctor
 * starts no daemon and changes no setting. */
#pragma once
#include "api/instance.h"
#include "base/json.h"
#include "config/config.h"
#include "inventory/node.h"

enum level { LEVEL_OK, LEVEL_WARNING, LEVEL_ERROR };

struct context {
    struct instance instance;
    struct config *config;       /* the defaults, if the file is broken */
    struct error config_problem; /* this and the next are ERROR_NONE if all is well */
    struct error daemon_problem;
    json_t *daemon, *status; /* the daemon's replies to those requests, or NULL */
    struct node *node;       /* from the caller's own scan, with meters */

    const char *check; /* the name of the current check */
    json_t *findings;
    enum level worst;
};

/* Call context_close even if it fails. */
MUST_USE int context_open(struct context *context, struct error *err);
void context_close(struct context *context);

/* Adds a finding for the current check. `remedy` is NULL if and only if `level` is LEVEL_OK. */
void context_report(struct context *context, enum level level, const char *remedy,
                    const char *format, ...) PRINTF(4, 5);

/* The reply to a request that takes nothing, or NULL. It starts no daemon. */
json_t *context_ask_daemon(const struct context *context, const char *op, struct error *err);

/* The daemon's report of the card, or NULL. */
const json_t *context_daemon_card(const struct context *context, const struct gpu *gpu);

/* Runs every check. */
void context_run_checks(struct context *context);
