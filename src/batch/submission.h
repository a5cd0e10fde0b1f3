/* submission.h - a batch job on its way from a script to the daemon. */
#pragma once
#include "batch/client.h"

struct batch_submission {
    struct batch_job job;
    struct batch_plan plan;
    struct batch_diagnostics diags;
    struct text script, environment;
    char *directory; /* in which the job starts */
};

/* Notes who submits the job, and from where. Clear it even if this fails. */
MUST_USE int batch_submission_open(struct batch_submission *submission,
                                   const struct batch_client *client, struct error *err);
void batch_submission_clear(struct batch_submission *submission);
#define AUTO_SUBMISSION AUTO(batch_submission_clear)

/* Adds the variables that a login would give, and that lead to the submitter's daemon. */
void batch_submission_add_login(struct batch_submission *submission);

/* Applies changes to the job's environment, and empties `changes`. */
void batch_submission_change(struct batch_submission *submission, struct strings *changes);

/* Adds the diagnostics of batch/lint.h. */
void batch_submission_lint(struct batch_submission *submission, bool only_dangers);

/* What would make the job fail at its start is better refused now. In a cluster it is only a
 * warning, since the job's host may have what this one lacks. `errnum` is 0 if all is well. */
void batch_submission_needs(struct batch_submission *submission, const struct batch_client *client,
                            int errnum, int line, const char *what);

/* As batch_submission_needs, for the job's directory. */
void batch_submission_check_directory(struct batch_submission *submission,
                                      const struct batch_client *client, int line);

/* Warns if the job could not write to this output file. With `makes_folder` its folder need not
 * exist. */
void batch_submission_check_output(struct batch_submission *submission, const char *path,
                                   bool makes_folder, int line);

/* Fills the empty `message` with the request that submits the job, or runs it in the foreground. */
MUST_USE int batch_submission_compose(const struct batch_submission *submission,
                                      const struct request *request, struct message *message,
                                      struct error *err);

MUST_USE int batch_submission_send(struct batch_client *client, struct message *message,
                                   struct job_id *id, struct error *err);
