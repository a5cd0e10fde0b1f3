/* watch.h - follows a collection: lists it page by page, then watches it from where it left off.
 *
 * Failures are logged and tried again with back-off. When the server has forgotten our place, the
 * collection is listed anew. */
#pragma once
#include "kube/api/client.h"

#define KUBE_LIVE_PODS "status.phase!=Succeeded,status.phase!=Failed"

struct kube_watch;

struct kube_watch_plan {
    const char *path;     /* /api/v1/pods */
    const char *selector; /* of fields, or "" */
    bool list_only;
    int64_t page_timeout_ms; /* after which the page is asked for again; 0 is a minute */
    /* A listing is one `on_begin`, every object, then `on_listed`: what it has not shown is gone.
     * It may begin again before it ends. Only `on_listed` may free the watch, if `list_only`. */
    void (*on_begin)(void *context);
    void (*on_object)(const json_t *object, bool gone, void *context);
    void (*on_listed)(void *context);
    void *context;
};

/* Borrows `path`. Calls back only from the event loop. */
struct kube_watch *kube_watch_new(struct event_base *base, struct kube_api *api,
                                  const struct kube_watch_plan *plan);
void kube_watch_free(struct kube_watch *watch);

/* Why its last call failed, or NULL. */
const char *kube_watch_fault(const struct kube_watch *watch);
