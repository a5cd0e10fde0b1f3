/* call.h - the API's endpoints, and one request to one of them. page/openapi.json describes them.
 */
#pragma once
#include "api/session.h"
#include "base/units.h"
#include "web/parameters.h"

#define API_PREFIX "/api/v1/"

enum endpoint_kind {
    ENDPOINT_REPORT, /* always from a question that was put after the request came */
    ENDPOINT_VIEW,   /* a report that every open page wants, and that they share */
    ENDPOINT_ACTION,
    ENDPOINT_LOG,
    ENDPOINT_EVENTS,
    ENDPOINT_SERVER,
    ENDPOINT_DESCRIPTION,
};

struct call;

/* These block. */
typedef json_t *call_fetch_fn(struct session *session, const struct call *call, struct error *err);
typedef int call_fetch_csv_fn(struct session *session, const struct call *call, struct text *csv,
                              struct error *err);

struct endpoint {
    const char *path; /* after API_PREFIX; "{id}" stands for a job's id */
    enum endpoint_kind kind;
    const char *op;       /* what the daemon is asked, if it is */
    call_fetch_fn *fetch; /* of the first three kinds */
    const struct flag_rule *options[2];
    call_fetch_csv_fn *fetch_csv; /* if `csv` is among the options */
};

/* Ends with a NULL path. */
extern const struct endpoint endpoints[];

struct call {
    const struct endpoint *endpoint;
    struct label id;            /* or "" */
    struct strings words;       /* the parameters, as flags */
    struct arguments arguments; /* borrows from `words` */
};

/* `path` follows API_PREFIX. ERROR_NOT_FOUND if no endpoint has it. */
struct call *call_new(const char *path, const struct parameters *parameters, struct error *err);
void call_free(struct call *call);

static inline void call_cleanup(struct call **call)
{
    call_free(*call);
}
#define AUTO_CALL AUTO(call_cleanup)

/* Equal for calls that ask the same. The caller frees it. */
char *call_key(const struct call *call);
