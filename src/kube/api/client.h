/* client.h - calls to the Kubernetes API server. */
#pragma once
#include <event2/event.h>

#include "base/error.h"
#include "base/json.h"

#define KUBE_API_TIMEOUT_MS 10000
#define KUBE_API_MAX_REPLY_BYTES (64 << 20)

enum {
    KUBE_FORBIDDEN = 403,
    KUBE_NOT_FOUND = 404,
    KUBE_CONFLICT = 409,
    KUBE_GONE = 410,
    KUBE_TOO_MANY = 429
};

struct kube_api;

/* Valid until its done function is called, or it is cancelled. */
struct kube_call;

struct kube_reply {
    long status;         /* HTTP status; 0 if no complete reply came */
    json_t *body;        /* or NULL */
    const char *failure; /* NULL exactly when it succeeded */
};

struct kube_plan {
    const char *method, *path; /* a PATCH is a JSON merge patch */
    const json_t *body;
    int64_t timeout_ms; /* 0 is KUBE_API_TIMEOUT_MS */
    bool as_leader;     /* it fails unsent if our term has ended by the moment of sending */
    /* Both are called from the event loop, and borrow their arguments. `on_event` is set only for a
     * watch; it gets each line, and must not cancel the call. */
    void (*on_event)(json_t *event, void *context);
    void (*on_done)(const struct kube_reply *reply, void *context);
    void *context;
};

/* `kubeconfig` is as for kube_access_read. */
struct kube_api *kube_api_new(struct event_base *base, const char *kubeconfig, struct error *err);

/* All calls must have ended. */
void kube_api_free(struct kube_api *api);

/* For calls `as_leader`. The time is the steady clock's. */
void kube_api_set_term_end(struct kube_api *api, int64_t end_ms);

/* Copies `plan`. A call that is answered 429 is retried when the server says, if its timeout
 * allows. Every other failure goes to the done function. */
struct kube_call *kube_call_start(struct kube_api *api, const struct kube_plan *plan);

/* Makes one call, and runs the event loop until it ends. Not from inside the loop. Gives the reply,
 * or NULL; a 404 is ERROR_NOT_FOUND. */
json_t *kube_call_wait(struct kube_api *api, const char *method, const char *path,
                       const json_t *body, struct error *err);

/* Cancels *call unless it is NULL, sets it to NULL, and makes no callback. */
void kube_call_cancel(struct kube_call **call);

/* Percent-encodes a query value. The caller frees the result. */
char *kube_escape(const char *text);

/* The path of the object NAMESPACE/NAME, followed by `tail`. The caller frees it. */
char *kube_namespaced_path(const char *api, const char *kind, const char *name, const char *tail);

static inline char *kube_pod_path(const char *name, const char *tail)
{
    return kube_namespaced_path("/api/v1", "pods", name, tail);
}

/* How long to wait after this many failures in a row: doubling to a limit, with jitter. */
int64_t kube_backoff_ms(int failures);
