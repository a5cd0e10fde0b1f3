/* writer.h - sends writes whose result nobody waits for, one at a time and in order.
 *
 * A write is tried again while the API server is away, for about a minute. One whose object has
 * gone is dropped, and any other failure is logged. */
#pragma once
#include "kube/api/client.h"

/* Further writes are dropped, and that is logged. */
#define KUBE_WRITER_MAX_WAITING 1000

struct kube_writer;

struct kube_writer *kube_writer_new(struct event_base *base, struct kube_api *api);

/* Drops the writes that are still waiting. */
void kube_writer_free(struct kube_writer *writer);

/* Borrows `method`, and takes `body`. */
void kube_writer_send(struct kube_writer *writer, const char *method, const char *path,
                      json_t *body);

/* Sets annotations of a Node, or removes those that are null. Takes `annotations`. */
void kube_writer_annotate_node(struct kube_writer *writer, const char *node, json_t *annotations);

/* What `kubectl describe` shows of a pod or a Node. */
struct kube_event {
    const char *name; /* NAMESPACE/NAME of a pod, or the name of a Node */
    const char *uid;  /* of a pod; NULL for a Node */
    bool warning;
    const char *reason, *message;
};

void kube_writer_event(struct kube_writer *writer, const struct kube_event *event);
