/* selector.h - which jobs a request means by --user, --name, --state and --project. */
#pragma once

#include "manager/manager.h"

/* Zero matches every job. */
struct selector {
    bool given;
    char *user;      /* a name or a uid, or NULL */
    int64_t uid;     /* of that user as the client knows it, or UNKNOWN */
    char *name;      /* as for fnmatch, or NULL */
    char *project;   /* or NULL */
    unsigned states; /* a bit for each, or 0 for any */
};

void selector_clear(struct selector *selector);
#define AUTO_SELECTOR AUTO(selector_clear)
/* Fills the empty `selector` from the request's "select". */
MUST_USE int selector_read(struct selector *selector, const struct rpc *rpc, struct error *err);

/* An array's members match by its name as well as by their own. */
bool selector_matches_job(const struct selector *selector, const struct job *job);
bool selector_matches_row(const struct selector *selector, struct manager *m,
                          const struct job_row *row);
