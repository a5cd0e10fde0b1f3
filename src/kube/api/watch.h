/* watch.h - follows a collection: lists it page by page, then watches for changes. Failures are
 * logged and retried with back-off. If our resource version expires, the list starts again. */
#pragma once
#include "kube/api/client.h"

#define KUBE_LIVE_PODS "status.phase!=Succeeded,status.phase!=Failed"

struct kube_watch;

struct kube_watch_plan {
    const char *path;     /* /api/v1/pods */
    const char *selector; /* of fields, or "" */
    bool list_only;
    int64_t page_timeout_ms; /* after which the page is asked for again; 0 is a minute */
    /* A listing calls `on_begin`, `on_object` for each, then `on_listed`; objects not shown are
     * gone. It may restart midway. Only `on_listed` may free the watch, if `list_only`. */
    void (*on_begin)(void *context);
    void (*on_object)(const json_t *object, bool gone, void *context);
    void (*on_listed)(void *context);
    void *context;
};

/* Borrows `path`. Calls back only from the event loop. */
struct kube_watch *kube_watch_new(struct event_base *base, struct kube_api *api,
                                  const struct kube_watch_plan *plan);
void kube_watch_free(struct kube_watch *watch);

/* Why the watch's last call failed, or NULL. */
const char *kube_watch_fault(const struct kube_watch *watch);
