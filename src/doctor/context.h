/* context.h - what `gpulot doctor` gathers about this host, and what it finds. It starts no daemon
 * and changes no setting. */
#pragma once
#include "api/instance.h"
#include "base/json.h"
#include "config/config.h"
#include "inventory/node.h"

enum level { LEVEL_OK, LEVEL_WARNING, LEVEL_ERROR };

struct context {
    struct instance instance;
    struct config *config;       /* the defaults, if the file is broken */
    struct error config_problem; /* ERROR_NONE if there is none, as with the next */
    struct error daemon_problem;
    json_t *daemon, *status; /* its answers to those two requests, or NULL */
    struct node *node;       /* as the caller can read it, with meters */

    const char *check; /* the name of the one under way */
    json_t *findings;
    enum level worst;
};

/* Call context_close even if it fails. */
MUST_USE int context_open(struct context *context, struct error *err);
void context_close(struct context *context);

/* Adds a finding of the check under way. `remedy` is NULL exactly with LEVEL_OK. */
void context_report(struct context *context, enum level level, const char *remedy,
                    const char *format, ...) PRINTF(4, 5);

/* The card as the daemon has it, or NULL. */
const json_t *context_daemon_card(const struct context *context, const struct gpu *gpu);

/* Runs every check. */
void context_run_checks(struct context *context);
