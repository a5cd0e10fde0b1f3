/* extender.h - kube-scheduler's filter, prioritize and bind, over a cache fed by watches. */
#pragma once
#include "http/reply.h"
#include "kube/api/client.h"
#include "kube/common/program.h"
#include "kube/scheduler/cache.h"

/* An extender lasts one term of the Lease, so each term starts with a fresh cache. */
struct kube_extender;

struct kube_counts {
    int64_t binds, failed_binds, evictions;
};

struct kube_extender *kube_extender_new(struct kube_program *program, struct kube_api *api,
                                        struct kube_counts *counts);

/* Fails the binds that are under way. */
void kube_extender_free(struct kube_extender *extender);

/* NULL until the nodes and pods have been listed. Do not filter, prioritize or bind before then. */
const struct kube_cache *kube_extender_cache(const struct kube_extender *extender);

json_t *kube_extender_filter(struct kube_extender *extender, const json_t *arguments);
json_t *kube_extender_prioritize(struct kube_extender *extender, const json_t *arguments);

/* Replies to `request` once the API server has answered. */
void kube_extender_bind(struct kube_extender *extender, const json_t *arguments,
                        struct evhttp_request *request);

/* The reply of a filter or a bind that failed. */
json_t *kube_extender_error(const char *text);
