/* interactive.h - a batch job in the foreground, on the caller's terminal. */
#pragma once
#include "batch/client.h"
#include "launch/status_file.h"

enum batch_progress {
    BATCH_ACCEPTED, /* the job has an id */
    BATCH_WAITING,  /* for `reason`; this may come several times */
    BATCH_GRANTED,
};

typedef void batch_announcer(const struct batch_client *client, struct job_id id,
                             enum batch_progress progress, const char *reason, void *context);

struct batch_interaction {
    char *const *words; /* as batch_run_lead takes them */
    batch_announcer *announce;
    void *context;

    /* The results. */
    struct job_id id;
    struct status_file end;
};

/* Sends the `run` request, whose attachment is the job's environment. When the job starts, runs the
 * words in `directory` until the job has ended. */
MUST_USE int batch_interact(struct batch_client *client, struct message *request,
                            const char *directory, struct batch_interaction *interaction,
                            struct error *err);
