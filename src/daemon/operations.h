/* operations.h - what a client can ask of the daemon, and who may. */
#pragma once
#include "base/process.h"
#include "daemon/server.h"

/* How recently the cards must have been read before an operation is performed. */
enum reading_need {
    READING_NONE,
    READING_ANY,
    READING_RECENT, /* a burst of submissions is admitted on one reading; each starts on a fresh one
                     */
    READING_FRESH,
};

struct operation {
    const char *name;
    operation_fn *perform;
    enum reading_need reading;
};

/* From a table that ends with a NULL name; or NULL. */
const struct operation *operation_named(const struct operation *table, const char *name);

/* Checks the request's version too. */
const struct operation *operation_find(const struct call *call, const json_t *request,
                                       struct error *err);

/* The number of the reading that this request must wait for. It is asked for if need be. */
int64_t operation_reading(const struct operation *operation, const struct call *call);
MUST_USE int operation_perform(const struct operation *operation, struct call *call,
                               struct error *err);

/* {"uid", "gid", "groups"}, with the groups of the calling process and any more that the user
 * database gives. NULL unless it called a system daemon. */
json_t *call_user(const struct call *call);

/* Whether the look-ups that the request needs have ended. */
bool call_is_identified(const struct call *call, const struct operation *operation);

/* On the host that it called from. */
struct process call_process(const struct call *call);

/* Root, the daemon's own user, and members of `admin_group`. */
bool call_is_admin(const struct call *call);

/* Fails unless the caller is `owner` or an administrator. `deed` is "cancel it" or the like. */
MUST_USE int call_check_owner(const struct call *call, uid_t owner, const char *deed,
                              struct job_id id, struct error *err);

/* Reads a job's id from a string in the request. */
MUST_USE int id_from_json(const json_t *json, struct job_id *id, struct error *err);

/* Fails with "no job ID". */
int no_such_job(struct job_id id, struct error *err);
