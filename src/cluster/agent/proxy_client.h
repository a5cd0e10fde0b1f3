/* proxy_client.h - the agent's end of its database proxy, `gpulot-cluster --link`. The proxy is
 * started again whenever it fails or stops answering.
 *
 * They exchange frames (api/message.h):
 *
 * - To the proxy: {"to": HOST}, with an encoded cluster message attached.
 * - From the proxy: an encoded cluster message attached; or {"failure": WHY}, just before it exits,
 *   with "clone" if the host of this name is running elsewhere.
 * - Either way, an empty frame is a heartbeat. */
#pragma once
#include "cluster/proto/message.h"

struct event_base;

struct proxy_setup {
    struct event_base *events;
    bool system;

    /* Adds the proxy's operands after the first. Returns 1, 0 if it is too soon, or -1. */
    int (*prepare)(struct strings *operands, void *context, struct error *err);
    void (*on_message)(const struct text *bytes, void *context);
    void (*on_failure)(const char *reason, bool is_clone, void *context);
    void *context;
};

struct proxy_client *proxy_client_new(struct proxy_setup setup);
void proxy_client_free(struct proxy_client *proxy);

/* The message leaves at the next flush. */
void proxy_client_send(struct proxy_client *proxy, const char *host, const struct cluster_msg *msg);
void proxy_client_flush(struct proxy_client *proxy);
void proxy_client_tick(struct proxy_client *proxy);
