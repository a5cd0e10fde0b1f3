#include "cluster/db/db_proxy.h"

#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "api/message.h"
#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "cluster/db/msg_queue.h"
#include "cluster/db/presence.h"
#include "cluster/proto/message.h"
#include "postgres/postgres.h"
#include "store/database.h"
#include "store/store.h"

/* An idle host sends under one statement a second. Where the controller is, most of those are its
 * own. */
#define HEARTBEAT_MS 1250
#define HEARTBEAT_BESIDE_CONTROLLER_MS 4000
#define CONTROLLER_RETRY_MS 1000
/* A controller of ours that has not got the lock by now, when nobody has it, is stuck. */
#define CONTROLLER_STUCK_MS 8000
#define FRAMES_AT_ONCE 256

struct db_proxy {
    const struct instance *instance;
    struct store *store;
    int64_t session_id, told_epoch, told_version;
    int64_t heartbeat_at_ms, heard_ms; /* the second from the daemon */
    struct frame in, out;
    bool daemon_gone, is_clone;
    pid_t controller; /* or 0 */
    int controller_fd;
    int64_t controller_started_ms, controller_deadline_ms;
};

/* Takes over `body`. */
static void tell_daemon(struct db_proxy *proxy, json_t *body, const struct text *bytes)
{
    AUTO_JSON json_t *owned = body;
    struct message frame = {owned, .attachment = bytes ? *bytes : (struct text){0}};
    IGNORE(frame_pack(&proxy->out, &frame, NULL));
}

static void on_message(const struct text *bytes, void *context)
{
    struct db_proxy *proxy = context;
    if (bytes->length)
        tell_daemon(proxy, json_object(), bytes);
    else
        proxy->heartbeat_at_ms = 0;
}

static int take_messages(struct db_proxy *proxy, struct error *err)
{
    return msg_queue_take(proxy->store, proxy->instance->host.name, proxy->session_id, on_message,
                          proxy, err);
}

static void start_controller(struct db_proxy *proxy)
{
    AUTO_FREE char *program = path_beside_program("gpulot-cluster");
    char *argv[] = {program, "--head", proxy->instance->system ? "system" : "private", NULL};
    pid_t parent = getpid(), child = fork();
    if (child == 0) {
        if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent &&
            dup2(STDOUT_FILENO, STDIN_FILENO) == STDIN_FILENO)
            execv(program, argv);
        _exit(1);
    }
    proxy->controller = MAX(child, 0);
    /* Without pidfds its end is found at the next heartbeat. */
    proxy->controller_fd = child < 0 ? -1 : (int)syscall(SYS_pidfd_open, child, 0);
    proxy->controller_started_ms = clock_steady_ms();
    proxy->controller_deadline_ms = proxy->controller_started_ms + CONTROLLER_STUCK_MS;
}

static void reap_controller(struct db_proxy *proxy)
{
    if (!proxy->controller || waitpid(proxy->controller, NULL, WNOHANG) == 0)
        return;
    proxy->controller = 0;
    fd_close(&proxy->controller_fd);
    proxy->heartbeat_at_ms =
        MIN(proxy->heartbeat_at_ms, proxy->controller_started_ms + CONTROLLER_RETRY_MS);
}

static void supervise_controller(struct db_proxy *proxy, const struct presence *presence)
{
    int64_t now_ms = clock_steady_ms();
    bool leads = proxy->controller && string_equal(presence->leader, proxy->instance->host.name);
    proxy->heartbeat_at_ms = now_ms + (leads ? HEARTBEAT_BESIDE_CONTROLLER_MS : HEARTBEAT_MS);
    if (leads)
        proxy->controller_deadline_ms = 0;
    else if (proxy->controller && now_ms > proxy->controller_deadline_ms)
        kill(proxy->controller, SIGKILL);
    else if (!proxy->controller && !*presence->leader)
        start_controller(proxy);
}

static int heartbeat(struct db_proxy *proxy, struct error *err)
{
    struct presence presence;
    if (presence_heartbeat(proxy->store, proxy->instance->host.name, proxy->session_id, &presence,
                           err) < 0)
        return -1;
    supervise_controller(proxy, &presence);
    tell_daemon(proxy, json_object(), NULL);
    bool new_controller = *presence.leader && (presence.epoch != proxy->told_epoch ||
                                               presence.version != proxy->told_version);
    /* The daemon's hello must answer for all that the last controller sent. */
    if ((new_controller || !presence.claimed) && take_messages(proxy, err) < 0)
        return -1;
    if (!presence.claimed)
        return error_set(err, ERROR_REFUSED, "this host has been taken out of the cluster");
    if (!new_controller)
        return 0;
    proxy->told_epoch = presence.epoch;
    proxy->told_version = presence.version;
    AUTO_FREE char *address = postgres_own_address(proxy->store);
    AUTO_TEXT struct text bytes = {0};
    cluster_msg_encode(&(struct cluster_msg){MSG_CONNECTED, .epoch = presence.epoch,
                                             .session_id = proxy->session_id,
                                             .leader = presence.leader, .address = address},
                       &bytes);
    tell_daemon(proxy, json_object(), &bytes);
    return 0;
}

static int send_messages(struct db_proxy *proxy, struct error *err)
{
    for (int i = 0; i < FRAMES_AT_ONCE; i++) {
        AUTO_MESSAGE struct message frame = {0};
        int received = frame_receive(&proxy->in, STDIN_FILENO, &frame, NULL);
        proxy->daemon_gone = received < 0;
        if (received <= 0)
            break;
        proxy->heard_ms = clock_steady_ms();
        if (frame.attachment.length &&
            msg_queue_send(proxy->store, json_get_string(frame.body, "to", ""), &frame.attachment,
                           err) < 0)
            return -1;
    }
    return store_sync(proxy->store, err);
}

static int say_goodbye(struct db_proxy *proxy, struct error *err)
{
    const char *name = proxy->instance->host.name;
    AUTO_TEXT struct text bytes = {0};
    cluster_msg_encode(
        &(struct cluster_msg){MSG_BYE, name, proxy->told_epoch, .session_id = proxy->session_id},
        &bytes);
    if (presence_end(proxy->store, name, proxy->session_id, err) < 0 ||
        msg_queue_send(proxy->store, TO_CONTROLLER, &bytes, err) < 0)
        return -1;
    return store_sync(proxy->store, err);
}

static int serve(struct db_proxy *proxy, struct error *err)
{
    for (proxy->heard_ms = clock_steady_ms(); !proxy->daemon_gone;) {
        reap_controller(proxy);
        if (clock_steady_ms() >= proxy->heartbeat_at_ms && heartbeat(proxy, err) < 0)
            return -1;
        int notified = postgres_notified(proxy->store, err);
        if (notified < 0 || (notified && take_messages(proxy, err) < 0))
            return -1;
        bool backed_up = frame_send(&proxy->out, STDIN_FILENO, NULL) == 0;
        struct pollfd watched[] = {
            {STDIN_FILENO, .events = backed_up ? POLLIN | POLLOUT : POLLIN},
            {postgres_fd(proxy->store), .events = POLLIN},
            {proxy->controller_fd, .events = POLLIN},
        };
        /* Reading messages may have read a notification too. */
        bool more = postgres_has_notification(proxy->store);
        poll(watched, ARRAY_LEN(watched),
             more ? 0 : (int)MAX(proxy->heartbeat_at_ms - clock_steady_ms(), 0));
        if (watched[0].revents && send_messages(proxy, err) < 0)
            return -1;
        /* Our heartbeats must not vouch for a daemon that hangs. */
        if (clock_steady_ms() - proxy->heard_ms > UNREACHABLE_AFTER_S * 1000L)
            break;
    }
    return say_goodbye(proxy, err);
}

static int open_proxy(struct db_proxy *proxy, const char *identity, const char *instance_ids,
                      struct error *err)
{
    const char *name = proxy->instance->host.name;
    proxy->store = msg_queue_connect(proxy->instance, "link", err);
    if (!proxy->store ||
        (proxy->session_id =
             presence_claim(proxy->store, name, identity, instance_ids, &proxy->is_clone, err)) < 0)
        return -1;
    /* Nothing more that a proxy writes needs to outlast the server. */
    if (postgres_script(proxy->store, "SET synchronous_commit = off", err) < 0)
        return -1;
    return msg_queue_listen(proxy->store, name, err);
}

int db_proxy_run(const struct instance *instance, const char *identity, const char *instance_ids)
{
    struct db_proxy proxy = {instance, .in.max_bytes = CLUSTER_MSG_MAX_BYTES,
                             .out.max_bytes = CLUSTER_MSG_MAX_BYTES, .controller_fd = -1};
    struct error err;
    bool failed = open_proxy(&proxy, identity, instance_ids, &err) < 0 || serve(&proxy, &err) < 0;
    if (failed) {
        tell_daemon(
            &proxy,
            json_pack("{so sb}", "failure", json_from_bytes(err.text), "clone", proxy.is_clone),
            NULL);
        IGNORE(frame_send(&proxy.out, STDIN_FILENO, NULL));
    }
    frame_clear(&proxy.in);
    frame_clear(&proxy.out);
    store_close(proxy.store);
    return failed;
}
