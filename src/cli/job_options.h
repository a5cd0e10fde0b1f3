/* job_options.h - what run, shell, submit, retry and update have in common. */
#pragma once
#include "api/session.h"
#include "request/flags.h"

/* Of any job; of one in the background; and of one that is being submitted. */
extern const struct flag_rule job_options[], background_options[], new_job_options[];

/* Adds those of the three tables' options that were given. */
MUST_USE int job_body_add_options(json_t *body, const struct arguments *arguments,
                                  struct error *err);

/* The body of the operation `op`: the job options that were given, and the caller's masks. */
json_t *job_body(const char *op, const struct arguments *arguments, struct error *err);

/* Adds the request that the flags make, the command `argv`, and the caller's context. */
MUST_USE int job_body_add_command(json_t *body, const struct arguments *arguments,
                                  char *const *argv, struct error *err);

void print_dry_run(const json_t *reply, const struct arguments *arguments);
/* The new id, or the dry run. */
void print_submission(const json_t *reply, const struct arguments *arguments);

/* A reply's `reason`, without the clauses that print_verdicts would repeat. */
char *reason_above_verdicts(const json_t *reply);

/* Prints each card, with why it can or cannot serve the request. */
void print_verdicts(const json_t *cards);

/* Adds what a background job inherits from this process, and attaches the environment. */
MUST_USE int job_body_add_caller(const struct session *session, struct message *request,
                                 struct error *err);
