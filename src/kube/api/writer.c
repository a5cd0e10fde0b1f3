#include "kube/api/writer.h"

#include <sys/queue.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "kube/common/program.h"

#define MAX_TRIES 12

struct write {
    const char *method;
    char *path;
    json_t *body;
    STAILQ_ENTRY(write) next;
};

struct kube_writer {
    struct kube_api *api;
    struct event *timer;
    struct kube_call *call;
    STAILQ_HEAD(, write) writes;
    size_t count;
    int failures; /* of the first write */
    char *fault;
};

static void drop_first(struct kube_writer *writer)
{
    struct write *first = STAILQ_FIRST(&writer->writes);
    STAILQ_REMOVE_HEAD(&writer->writes, next);
    writer->count--;
    writer->failures = 0;
    free(first->path);
    json_decref(first->body);
    free(first);
}

static void on_written(const struct kube_reply *reply, void *context)
{
    struct kube_writer *writer = context;
    writer->call = NULL;
    kube_log_fault(&writer->fault, "writing to the API server",
                   reply->status == KUBE_NOT_FOUND ? NULL : reply->failure);
    bool passing = !reply->status || reply->status == KUBE_TOO_MANY || reply->status / 100 == 5;
    if (!passing || ++writer->failures == MAX_TRIES)
        drop_first(writer);
    if (writer->count)
        kube_timer_set(writer->timer, writer->failures ? kube_backoff_ms(writer->failures) : 0);
}

static void on_timer(evutil_socket_t fd, short events, void *context)
{
    (void)fd, (void)events;
    struct kube_writer *writer = context;
    const struct write *first = STAILQ_FIRST(&writer->writes);
    struct kube_plan plan = {.method = first->method,
                             .path = first->path,
                             .body = first->body,
                             .on_done = on_written,
                             .context = writer};
    writer->call = kube_call_start(writer->api, &plan);
}

struct kube_writer *kube_writer_new(struct event_base *base, struct kube_api *api)
{
    struct kube_writer *writer = xcalloc(1, sizeof *writer);
    *writer = (struct kube_writer){.api = api, .timer = evtimer_new(base, on_timer, writer)};
    STAILQ_INIT(&writer->writes);
    return writer;
}

void kube_writer_free(struct kube_writer *writer)
{
    if (!writer)
        return;
    kube_call_cancel(&writer->call);
    event_free(writer->timer);
    while (writer->count)
        drop_first(writer);
    free(writer->fault);
    free(writer);
}

void kube_writer_send(struct kube_writer *writer, const char *method, const char *path,
                      json_t *body)
{
    if (writer->count == KUBE_WRITER_MAX_WAITING) {
        kube_log_fault(&writer->fault, "writing to the API server", "too many writes are waiting");
        json_decref(body);
        return;
    }
    struct write *last = xcalloc(1, sizeof *last);
    *last = (struct write){.method = method, .path = xstrdup(path), .body = body};
    STAILQ_INSERT_TAIL(&writer->writes, last, next);
    if (!writer->count++)
        kube_timer_set(writer->timer, 0);
}

void kube_writer_annotate_node(struct kube_writer *writer, const char *node, json_t *annotations)
{
    AUTO_FREE char *path = xasprintf("/api/v1/nodes/%s/status", node);
    kube_writer_send(writer, "PATCH", path,
                     json_pack("{s{so}}", "metadata", "annotations", annotations));
}

void kube_writer_event(struct kube_writer *writer, const struct kube_event *event)
{
    const char *slash = event->uid ? strchr(event->name, '/') : NULL;
    AUTO_FREE char *space = slash ? xstrndup(event->name, (size_t)(slash - event->name)) : NULL;
    /* The kubelet's convention, which kubectl follows, is that a Node's UID is its name. */
    json_t *object = json_pack(
        "{ss ss ss* ss ss}", "apiVersion", "v1", "kind", slash ? "Pod" : "Node", "namespace", space,
        "name", slash ? slash + 1 : event->name, "uid", slash ? event->uid : event->name);
    AUTO_JSON json_t *now = json_time(clock_wall_ms());
    AUTO_FREE char *escaped = kube_escape(space ? space : "default");
    AUTO_FREE char *path = xasprintf("/api/v1/namespaces/%s/events", escaped);
    kube_writer_send(writer, "POST", path,
                     json_pack("{s{ss} so ss ss so s{ss} sO sO si}", "metadata", "generateName",
                               "gpulot-", "involvedObject", object, "type",
                               event->warning ? "Warning" : "Normal", "reason", event->reason,
                               "message", json_from_bytes(event->message), "source", "component",
                               "gpulot", "firstTimestamp", now, "lastTimestamp", now, "count", 1));
}
