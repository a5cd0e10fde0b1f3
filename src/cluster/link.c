#include "cluster/link.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "cluster/mail.h"
#include "daemon/letter.h"

/* An idle host sends under one statement a second. Where the head is, most of those are its own. */
#define BEAT_MS 1250
#define BEAT_BESIDE_HEAD_MS 4000
#define HEAD_RETRY_MS 1000
/* A head of ours that has not got the lock by now, when nobody has it, is stuck. */
#define HEAD_STUCK_MS 8000
#define FRAMES_AT_ONCE 256

struct link_state {
    const struct instance *instance;
    struct store *store;
    int64_t line, told_epoch;
    int64_t beat_at_ms, heard_ms; /* the second from the daemon */
    struct frame in, out;
    bool daemon_gone;
    pid_t head; /* or 0 */
    int head_fd;
    int64_t head_started_ms, head_hopeless_ms;
};

/* Takes over `body`. */
static void tell_daemon(struct link_state *link, json_t *body, const struct text *sealed)
{
    AUTO_JSON json_t *owned = body;
    struct message frame = {owned, .attachment = sealed ? *sealed : (struct text){0}};
    IGNORE(frame_pack(&link->out, &frame, NULL));
}

static void on_letter(const struct text *sealed, void *context)
{
    struct link_state *link = context;
    if (sealed->length)
        tell_daemon(link, json_object(), sealed);
    else
        link->beat_at_ms = 0;
}

static int take_mail(struct link_state *link, struct error *err)
{
    return mail_take(link->store, link->instance->host.name, link->line, on_letter, link, err);
}

static void start_head(struct link_state *link)
{
    AUTO_FREE char *program = path_beside_program("gpulot-cluster");
    char *argv[] = {program, "--head", link->instance->system ? "system" : "private", NULL};
    pid_t parent = getpid(), child = fork();
    if (child == 0) {
        if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent &&
            dup2(STDOUT_FILENO, STDIN_FILENO) == STDIN_FILENO)
            execv(program, argv);
        _exit(1);
    }
    link->head = MAX(child, 0);
    /* Without pidfds its end is found at the next beat. */
    link->head_fd = child < 0 ? -1 : (int)syscall(SYS_pidfd_open, child, 0);
    link->head_started_ms = clock_steady_ms();
    link->head_hopeless_ms = link->head_started_ms + HEAD_STUCK_MS;
}

static void reap_head(struct link_state *link)
{
    if (!link->head || waitpid(link->head, NULL, WNOHANG) == 0)
        return;
    link->head = 0;
    fd_close(&link->head_fd);
    link->beat_at_ms = MIN(link->beat_at_ms, link->head_started_ms + HEAD_RETRY_MS);
}

static void see_to_head(struct link_state *link, const struct presence *presence)
{
    int64_t now_ms = clock_steady_ms();
    bool leads = link->head && string_equal(presence->leader, link->instance->host.name);
    link->beat_at_ms = now_ms + (leads ? BEAT_BESIDE_HEAD_MS : BEAT_MS);
    if (leads)
        link->head_hopeless_ms = 0;
    else if (link->head && now_ms > link->head_hopeless_ms)
        kill(link->head, SIGKILL);
    else if (!link->head && !*presence->leader)
        start_head(link);
}

static int beat(struct link_state *link, struct error *err)
{
    struct presence presence;
    if (presence_beat(link->store, link->instance->host.name, link->line, &presence, err) < 0)
        return -1;
    see_to_head(link, &presence);
    tell_daemon(link, json_object(), NULL);
    bool new_head = *presence.leader && presence.epoch != link->told_epoch;
    /* The daemon's hello must answer for all that the last head sent. */
    if ((new_head || !presence.claimed) && take_mail(link, err) < 0)
        return -1;
    if (!presence.claimed)
        return error_set(err, ERROR_REFUSED, "this host has been taken out of the cluster");
    if (!new_head)
        return 0;
    link->told_epoch = presence.epoch;
    AUTO_FREE char *address = postgres_own_address(link->store);
    AUTO_JSON json_t *letter =
        json_pack("{ss sI sI ss ss?}", "kind", "linked", "line", (json_int_t)link->line, "epoch",
                  (json_int_t)presence.epoch, "leader", presence.leader, "address", address);
    AUTO_TEXT struct text sealed = {0};
    letter_seal(letter, NULL, &sealed);
    tell_daemon(link, json_object(), &sealed);
    return 0;
}

static int post_mail(struct link_state *link, struct error *err)
{
    for (int i = 0; i < FRAMES_AT_ONCE; i++) {
        AUTO_MESSAGE struct message frame = {0};
        int received = frame_receive(&link->in, STDIN_FILENO, &frame, NULL);
        link->daemon_gone = received < 0;
        if (received <= 0)
            break;
        link->heard_ms = clock_steady_ms();
        if (frame.attachment.length && mail_send(link->store, json_get_string(frame.body, "to", ""),
                                                 &frame.attachment, err) < 0)
            return -1;
    }
    return store_sync(link->store, err);
}

static int say_goodbye(struct link_state *link, struct error *err)
{
    const char *name = link->instance->host.name;
    AUTO_JSON json_t *letter =
        json_pack("{ss sI ss sI}", "kind", "bye", "line", (json_int_t)link->line, "from", name,
                  "epoch", (json_int_t)link->told_epoch);
    AUTO_TEXT struct text sealed = {0};
    letter_seal(letter, NULL, &sealed);
    if (presence_end(link->store, name, link->line, err) < 0 ||
        mail_send(link->store, TO_HEAD, &sealed, err) < 0)
        return -1;
    return store_sync(link->store, err);
}

static int serve(struct link_state *link, struct error *err)
{
    for (link->heard_ms = clock_steady_ms(); !link->daemon_gone;) {
        reap_head(link);
        if (clock_steady_ms() >= link->beat_at_ms && beat(link, err) < 0)
            return -1;
        int notified = postgres_notified(link->store, err);
        if (notified < 0 || (notified && take_mail(link, err) < 0))
            return -1;
        bool backed_up = frame_send(&link->out, STDIN_FILENO, NULL) == 0;
        struct pollfd watched[] = {
            {STDIN_FILENO, .events = backed_up ? POLLIN | POLLOUT : POLLIN},
            {postgres_fd(link->store), .events = POLLIN},
            {link->head_fd, .events = POLLIN},
        };
        /* Reading mail may have read a notification too. */
        bool more = postgres_has_notification(link->store);
        poll(watched, ARRAY_LEN(watched),
             more ? 0 : (int)MAX(link->beat_at_ms - clock_steady_ms(), 0));
        if (watched[0].revents && post_mail(link, err) < 0)
            return -1;
        /* Our beats must not vouch for a daemon that hangs. */
        if (clock_steady_ms() - link->heard_ms > SILENT_AFTER_S * 1000L)
            break;
    }
    return say_goodbye(link, err);
}

static int open_link(struct link_state *link, const char *identity, struct error *err)
{
    const char *name = link->instance->host.name;
    link->store = mail_connect(link->instance, "link", err);
    if (!link->store || (link->line = presence_claim(link->store, name, identity, err)) < 0)
        return -1;
    /* Nothing more that a link writes needs to outlast the server. */
    if (postgres_script(link->store, "SET synchronous_commit = off", err) < 0)
        return -1;
    return mail_listen(link->store, name, err);
}

int link_run(const struct instance *instance, const char *identity)
{
    struct link_state link = {instance, .in.max_bytes = LETTER_MAX_BYTES,
                              .out.max_bytes = LETTER_MAX_BYTES, .head_fd = -1};
    struct error err;
    bool failed = open_link(&link, identity, &err) < 0 || serve(&link, &err) < 0;
    if (failed) {
        tell_daemon(&link, json_pack("{so}", "failure", json_from_bytes(err.text)), NULL);
        IGNORE(frame_send(&link.out, STDIN_FILENO, NULL));
    }
    frame_clear(&link.in);
    frame_clear(&link.out);
    store_close(link.store);
    return failed;
}
