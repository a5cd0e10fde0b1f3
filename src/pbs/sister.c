#include "pbs/sister.h"

#include <errno.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "api/client.h"
#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/map.h"
#include "pbs/squad.h"
#include "pbs/task.h"

#define RECONNECT_MS 200
/* For the last words of tasks that the job's end has cut short to be fetched. */
#define LINGER_MS 1500

struct sister {
    struct site site;
    char *job;
    int signals, daemon;
    int64_t connect_at_ms, leave_at_ms;
    bool leaving;
    struct map squads; /* by key. None is forgotten, so that no question starts one twice */
    struct pbs_squad **watched;
    size_t watched_count;
};

static void free_squad(void *squad)
{
    pbs_squad_free(squad);
}

static void sister_clear(struct sister *sister)
{
    site_clear(&sister->site);
    free(sister->job);
    fd_close(&sister->signals);
    fd_close(&sister->daemon);
    map_clear(&sister->squads, free_squad);
    free(sister->watched);
}

static void hang_up(struct sister *sister)
{
    fd_close(&sister->daemon);
    sister->connect_at_ms = clock_steady_ms() + RECONNECT_MS;
}

static void ask_for_question(struct sister *sister, struct message *request)
{
    json_object_update_new(request->body, json_pack("{ss ss}", "op", "serve", "id", sister->job));
    struct error err;
    if (client_send(sister->daemon, request, &err) < 0)
        hang_up(sister);
}

/* It starts no daemon: one that was stopped is meant to stay so. */
static void connect_if_due(struct sister *sister)
{
    if (sister->daemon >= 0 || clock_steady_ms() < sister->connect_at_ms)
        return;
    AUTO_MESSAGE struct message request = {.body = json_object()};
    struct error err;
    sister->daemon = client_connect(&sister->site, &err);
    if (sister->daemon < 0)
        hang_up(sister);
    else
        ask_for_question(sister, &request);
}

static struct pbs_squad *squad_for(struct sister *sister, const json_t *question,
                                   const struct text *changes)
{
    const char *key = json_get_string(question, "key", "");
    struct pbs_squad *squad = map_get(&sister->squads, key);
    if (squad)
        return squad;
    squad = pbs_squad_new(sister->leaving ? NULL : question, changes);
    map_put(&sister->squads, key, squad);
    sister->watched = xreallocarray(sister->watched, sister->watched_count + 1, sizeof(void *));
    return sister->watched[sister->watched_count++] = squad;
}

static void answer(struct sister *sister)
{
    AUTO_MESSAGE struct message asked = {0}, request = {0};
    struct error err;
    if (client_receive(sister->daemon, &asked, &err) < 0) {
        hang_up(sister);
        return;
    }
    const json_t *question = json_object_get(asked.body, "question");
    struct pbs_squad *squad = squad_for(sister, question, &asked.attachment);
    request.body = json_pack("{sO? so}", "number", json_object_get(asked.body, "number"), "answer",
                             pbs_squad_answer(squad, question, &request.attachment));
    ask_for_question(sister, &request);
}

/* A signal for the job reaches each task by itself. */
static void read_signals(struct sister *sister)
{
    struct signalfd_siginfo info;
    while (read(sister->signals, &info, sizeof info) == sizeof info)
        sister->leaving = sister->leaving || info.ssi_signo == SIGTERM;
}

static void follow_squads(struct sister *sister)
{
    size_t kept = 0;
    for (size_t i = 0; i < sister->watched_count; i++) {
        pbs_squad_follow(sister->watched[i]);
        if (!pbs_squad_is_quiet(sister->watched[i]))
            sister->watched[kept++] = sister->watched[i];
    }
    sister->watched_count = kept;
}

static bool may_leave(struct sister *sister)
{
    bool running = false, told = true;
    for (size_t i = 0; i < sister->watched_count; i++) {
        running = running || pbs_squad_is_running(sister->watched[i]);
        told = told && pbs_squad_is_told(sister->watched[i]);
    }
    if (!sister->leaving || running)
        return false;
    if (!sister->leave_at_ms)
        sister->leave_at_ms = clock_steady_ms() + LINGER_MS;
    return told || clock_steady_ms() >= sister->leave_at_ms;
}

/* Returns whether the daemon has something to say. */
static bool await_news(const struct sister *sister)
{
    size_t count = 2 + sister->watched_count * PBS_STREAM_COUNT;
    AUTO_FREE struct pollfd *entries = xcalloc(count, sizeof *entries);
    entries[0] = (struct pollfd){sister->daemon, .events = POLLIN};
    entries[1] = (struct pollfd){sister->signals, .events = POLLIN};
    for (size_t i = 0; i < sister->watched_count; i++)
        pbs_squad_watch(sister->watched[i], entries + 2 + i * PBS_STREAM_COUNT);
    int timeout_ms = sister->daemon < 0 || sister->leaving ? RECONNECT_MS : -1;
    return poll(entries, count, timeout_ms) > 0 && entries[0].revents;
}

static int serve(struct error *err)
{
    AUTO(sister_clear) struct sister sister = {.signals = -1, .daemon = -1};
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    signal(SIGCHLD, SIG_DFL);
    sister.signals = signalfd(-1, &all, SFD_NONBLOCK | SFD_CLOEXEC);
    if (sister.signals < 0)
        return error_errno(err, errno, "cannot wait for signals");
    if (site_find(&sister.site, SITE_AS_CONFIGURED, err) < 0 || !(sister.job = pbs_task_job(err)))
        return -1;
    while (!may_leave(&sister)) {
        connect_if_due(&sister);
        bool asked = await_news(&sister);
        read_signals(&sister);
        follow_squads(&sister);
        if (asked)
            answer(&sister);
    }
    return 0;
}

int pbs_sister_serve(struct error *err)
{
    return pbs_task_keep_environment(err) < 0 ? -1 : serve(err);
}

int pbs_sister_detach(struct error *err)
{
    if (pbs_task_keep_environment(err) < 0)
        return -1;
    pid_t middle = fork();
    if (middle == 0) {
        setsid();
        pid_t sister = fork();
        if (sister == 0 && serve(err) < 0)
            log_notice("pbsdsh will not reach this host: %s", err->text);
        _exit(sister < 0);
    }
    int status = 0;
    if (middle > 0)
        TEMP_FAILURE_RETRY(waitpid(middle, &status, 0));
    return middle < 0 || status ? error_set(err, ERROR_SYSTEM, "cannot start a process") : 0;
}
