#include "cluster/agent/proxy_client.h"

#include <event2/event.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"
#include "launch/helper.h"
#include "rpc/loop.h"

#define RETRY_MS 750
#define HEARTBEAT_MS 2000
#define SILENCE_MS 15000
#define GOODBYE_MS 1000
#define FRAMES_AT_ONCE 256

struct proxy_client {
    struct proxy_setup setup;
    pid_t pid; /* 0 while there is no proxy */
    int fd;
    struct event *readable, *writable;
    struct frame in, out;
    int64_t started_ms, heard_ms, heartbeat_ms;
};

/* A proxy that sees its socket close tells the cluster that we have gone, given the time. */
static void stop(struct proxy_client *proxy, int64_t patience_ms)
{
    if (!proxy->pid)
        return;
    event_free(proxy->readable);
    event_free(proxy->writable);
    frame_clear(&proxy->in);
    frame_clear(&proxy->out);
    close(proxy->fd);
    int64_t end_ms = clock_steady_ms() + patience_ms;
    while (waitpid(proxy->pid, NULL, WNOHANG) == 0) {
        if (clock_steady_ms() >= end_ms)
            kill(proxy->pid, SIGKILL);
        clock_sleep_ms(1);
    }
    proxy->pid = 0;
}

static void lose(struct proxy_client *proxy, const char *reason, bool is_clone)
{
    stop(proxy, 0);
    proxy->setup.on_failure(reason, is_clone, proxy->setup.context);
}

static void on_readable(evutil_socket_t fd, short what, void *context)
{
    (void)what;
    struct proxy_client *proxy = context;
    for (int i = 0; i < FRAMES_AT_ONCE; i++) {
        AUTO_MESSAGE struct message frame = {0};
        int received = frame_receive(&proxy->in, fd, &frame, NULL);
        if (received == 0)
            return;
        AUTO_FREE char *failure = json_get_bytes(frame.body, "failure");
        if (received < 0 || failure) {
            lose(proxy, failure ? failure : "gpulot-cluster has died",
                 json_get_bool(frame.body, "clone"));
            return;
        }
        proxy->heard_ms = clock_steady_ms();
        if (frame.attachment.length)
            proxy->setup.on_message(&frame.attachment, proxy->setup.context);
    }
}

static int start(struct proxy_client *proxy, struct error *err)
{
    AUTO_STRINGS struct strings argv = {0};
    strings_split(&argv,
                  proxy->setup.system ? "gpulot-cluster --link system"
                                      : "gpulot-cluster --link private",
                  ' ');
    int prepared = proxy->setup.prepare(&argv, proxy->setup.context, err);
    if (prepared)
        proxy->started_ms = proxy->heard_ms = clock_steady_ms();
    if (prepared <= 0)
        return prepared;
    pid_t pid = 0;
    if ((proxy->fd = helper_start(argv.items, SOCK_NONBLOCK, &pid, err)) < 0)
        return -1;
    proxy->pid = pid;
    proxy->readable =
        event_new(proxy->setup.events, proxy->fd, EV_READ | EV_PERSIST, on_readable, proxy);
    proxy->writable = event_new(proxy->setup.events, proxy->fd, EV_WRITE, loop_wake, NULL);
    return event_add(proxy->readable, NULL);
}

struct proxy_client *proxy_client_new(struct proxy_setup setup)
{
    struct proxy_client *proxy = xcalloc(1, sizeof *proxy);
    *proxy = (struct proxy_client){setup, .in.max_bytes = CLUSTER_MSG_MAX_BYTES,
                                   .out.max_bytes = CLUSTER_MSG_MAX_BYTES};
    return proxy;
}

void proxy_client_free(struct proxy_client *proxy)
{
    if (proxy)
        stop(proxy, GOODBYE_MS);
    free(proxy);
}

void proxy_client_send(struct proxy_client *proxy, const char *host, const struct cluster_msg *msg)
{
    AUTO_MESSAGE struct message frame = {.body = json_pack("{ss}", "to", host)};
    cluster_msg_encode(msg, &frame.attachment);
    struct error err;
    if (proxy->pid && frame_pack(&proxy->out, &frame, &err) < 0)
        log_notice("cannot write to the cluster: %s", err.text);
}

void proxy_client_flush(struct proxy_client *proxy)
{
    struct error err;
    /* Not sooner, since a proxy must not inherit the pipe on which a client waits for our start. */
    if (!proxy->started_ms && start(proxy, &err) < 0)
        proxy->setup.on_failure(err.text, false, proxy->setup.context);
    /* If it has failed, reading finds out why. */
    if (proxy->pid && frame_send(&proxy->out, proxy->fd, NULL) == 0)
        event_add(proxy->writable, NULL);
}

void proxy_client_tick(struct proxy_client *proxy)
{
    int64_t now_ms = clock_steady_ms();
    if (proxy->pid && now_ms - proxy->heard_ms > SILENCE_MS)
        lose(proxy, "the database does not answer", false);
    if (proxy->pid && now_ms - proxy->heartbeat_ms >= HEARTBEAT_MS) {
        AUTO_MESSAGE struct message heartbeat = {.body = json_object()};
        IGNORE(frame_pack(&proxy->out, &heartbeat, NULL));
        proxy->heartbeat_ms = now_ms;
    }
    if (!proxy->pid && now_ms - proxy->started_ms >= RETRY_MS)
        proxy->started_ms = 0;
}
