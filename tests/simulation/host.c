/* A host: its daemon's life, and the state folder, driver and supervisors around that daemon. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "launch/request.h"
#include "launch/supervisor.h"
#include "node/job_file.h"
#include "node/monitor.h"
#include "probe/probe.h"
#include "rpc/server.h"
#include "world.h"

#define STEPS_AT_ONCE 8

struct probe {
    probe_scan_fn *on_scan;
    void *context;
    bool scanning;
    struct mode_change {
        int card;
        enum compute_mode mode;
        int64_t due_ms;
        probe_mode_fn *done;
    } changes[CARDS]; /* `done` is NULL for none */
};

static struct label card_uuid(const struct machine *host, int card)
{
    struct label uuid;
    snprintf(uuid.text, sizeof uuid.text, "GPU-%d-%d", (int)(host - world.hosts), card);
    return uuid;
}

static int card_of(const char *uuid)
{
    return uuid[strlen("GPU-0-")] - '0';
}

struct probe *probe_new(struct event_base *base, const struct host_identity *host,
                        int64_t deadline_ms, probe_scan_fn *on_scan, void *context)
{
    (void)base, (void)host, (void)deadline_ms;
    return world.current->probe =
               xmemdup(&(struct probe){on_scan, .context = context}, sizeof(struct probe));
}

void probe_free(struct probe *probe)
{
    free(probe);
}

void probe_include_amd(struct probe *probe, const char *sysfs_root, const char *device_folder)
{
    (void)probe, (void)sysfs_root, (void)device_folder;
}

void probe_remember(struct probe *probe, const struct node *node)
{
    (void)probe, (void)node;
}

void probe_set_released(struct probe *probe, bool released)
{
    (void)probe, (void)released;
}

bool probe_has_let_go(const struct probe *probe)
{
    (void)probe;
    return true;
}

void probe_read(struct probe *probe, struct scan_needs needs)
{
    (void)needs;
    probe->scanning = true;
}

void probe_set_mode(struct probe *probe, const char *uuid, enum compute_mode mode,
                    probe_mode_fn *done, void *context)
{
    (void)context;
    probe->changes[card_of(uuid)] =
        (struct mode_change){card_of(uuid), mode, world.now_ms + draw(600), done};
}

static void answer_probe(struct machine *host)
{
    struct probe *probe = host->probe;
    for (struct mode_change *change = probe->changes; change < probe->changes + CARDS; change++) {
        if (!change->done || change->due_ms > world.now_ms)
            continue;
        host->modes[change->card] = change->mode;
        TAKE(change->done)(card_uuid(host, change->card).text, change->mode, NULL, probe->context);
        host->has_news = true;
    }
    if (!probe->scanning)
        return;
    struct node *node = node_new(host->instance.host.name, CARDS);
    node->driver_state = DRIVER_OK;
    node->may_set_modes = true;
    for (int i = 0; i < CARDS; i++) {
        STRING_COPY(node->gpus[i].uuid, card_uuid(host, i).text);
        STRING_COPY(node->gpus[i].name, "Card");
        node->gpus[i].memory_mib = 1024;
        node->gpus[i].compute_mode = host->modes[i];
    }
    probe->scanning = false;
    probe->on_scan(node, probe->context);
    host->has_news = true;
}

int state_open(struct state *state, const struct instance *instance, struct error *err)
{
    (void)err;
    *state = STATE_INIT;
    state->instance = instance;
    state->store = disk_open(world.current->disk);
    state->identity = xstrdup("store");
    STRING_COPY(state->stamp.lineage, "first");
    STRING_COPY(state->instance_id.text, "instance");
    return 0;
}

int state_accept_store(struct state *state, int64_t held, struct error *err)
{
    (void)held;
    return store_sync(state->store, err);
}

int state_sync(struct state *state, struct error *err)
{
    return store_sync_if_wanted(state->store, err);
}

int state_check_folder(const struct state *state, struct error *err)
{
    (void)state, (void)err;
    return 0;
}

int state_tick(struct state *state, struct error *err)
{
    return state_check_folder(state, err);
}

int rpc_server_listen(struct rpc_server *server, struct event_base *events,
                      const struct instance *instance, struct error *err)
{
    (void)server, (void)events, (void)instance, (void)err;
    return 0;
}

struct cgroups *cgroups_open(const char *key, struct error *err)
{
    error_set(err, ERROR_SYSTEM, "%s has no cgroups", key);
    return NULL;
}

/* The daemon is the host's only manager, so the claims are left out. */
void claims_name_users(struct claims *claims, struct label (*name)(uid_t uid, void *context),
                       void *context)
{
    (void)claims, (void)name, (void)context;
}

int claim_check(const struct claims *claims, const char *card_uuid, struct error *err)
{
    (void)claims, (void)card_uuid, (void)err;
    return 0;
}

int claim_take(const struct claims *claims, const char *card_uuid, struct error *err)
{
    return claim_check(claims, card_uuid, err) < 0 ? -1 : dup(STDERR_FILENO);
}

bool claim_was_removed(int claim)
{
    (void)claim;
    return false;
}

int job_file_create(const struct node_job *job, struct error *err)
{
    struct machine *host = world.current;
    if (host->dying)
        return error_set(err, ERROR_SYSTEM, "the daemon is gone");
    if (!map_get(&host->executions, job->record.token)) {
        struct execution *execution = xcalloc(1, sizeof *execution);
        STRING_COPY(execution->token, job->record.token);
        map_put(&host->executions, execution->token, execution);
    }
    return dup(STDERR_FILENO);
}

void job_file_remove(const struct node_job *job)
{
    const struct execution *execution = map_get(&world.current->executions, job->record.token);
    /* One that is alive stays, for the checker to find on its cards. */
    if (!world.current->dying && execution && !execution->alive)
        free(map_remove(&world.current->executions, job->record.token));
}

int job_file_read(struct node_job *job, struct status_file *file)
{
    const struct execution *execution = map_get(&world.current->executions, job->record.token);
    *file = execution ? execution->file : (struct status_file){.damaged = true};
    return 0;
}

size_t job_files_remove_strays(const struct local_node *n)
{
    (void)n;
    return 0;
}

static const char *variable_of(const struct launch_request *request, const char *prefix)
{
    for (size_t i = 0; i < request->variables.count; i++) {
        if (string_starts(request->variables.items[i], prefix))
            return request->variables.items[i] + strlen(prefix);
    }
    abort();
}

int launcher_send(struct launcher *launcher, const struct instance *instance,
                  const struct cgroups *cgroups, struct message *message, struct error *err)
{
    (void)launcher, (void)instance, (void)cgroups;
    struct machine *host = world.current;
    AUTO_LAUNCH_REQUEST struct launch_request request;
    launch_request_decode(message, &request);
    struct job_id id;
    if (host->dying || job_id_parse(request.id.text, &id, err) < 0)
        return error_set(err, ERROR_SYSTEM, "the daemon is gone");

    /* The command's one argument is the place of its submission's first job. */
    struct execution *execution =
        map_get(&host->executions, variable_of(&request, TOKEN_VARIABLE "="));
    execution->job = (int)strtol(request.argv.items[0], NULL, 10) + MAX(id.index, 0);
    for (const char *uuid = variable_of(&request, "GPULOT_GPUS="); (uuid = strstr(uuid, "GPU-"));
         uuid++)
        execution->cards |= 1U << card_of(uuid);
    execution->attempt = (int)strtol(variable_of(&request, "GPULOT_ATTEMPT="), NULL, 10);
    check_start(host, execution, id);
    struct process process = {.pid = 1, .start_ticks = ++world.start_count};
    execution->file =
        (struct status_file){.supervised = true, .supervisor = process, .command = process};
    execution->alive = true;
    execution->cause = END_NATURAL;
    execution->ends_ms = world.now_ms + world.jobs[execution->job].lasts_ms;
    return 0;
}

bool process_stopped(struct process process)
{
    (void)process;
    return false;
}

bool process_alive(struct process process)
{
    (void)process;
    return false;
}

static void end_soon(struct execution *execution, enum end_cause cause)
{
    if (!execution || !execution->alive || execution->cause != END_NATURAL || world.current->dying)
        return;
    execution->cause = cause;
    execution->ends_ms = world.now_ms + draw(500);
}

void process_signal(struct process process, int signal)
{
    const struct map *executions = &world.current->executions;
    AUTO_FREE void **all = map_values(executions);
    bool stops = signal == SIGNAL_STOP_JOB || signal == SIGNAL_PREEMPT_JOB;
    world.preemption_count += signal == SIGNAL_PREEMPT_JOB;
    for (size_t i = 0; stops && i < executions->count; i++) {
        if (process_equal(((struct execution *)all[i])->file.supervisor, process))
            end_soon(all[i], END_STOPPED);
    }
}

size_t tree_signal(struct tree *tree, int signal)
{
    struct execution *execution = map_get(&world.current->executions, tree->token);
    if (signal)
        end_soon(execution, END_STOPPED);
    return execution && execution->alive;
}

static void end_executions(struct machine *host)
{
    AUTO_FREE void **all = map_values(&host->executions);
    for (size_t i = 0; i < host->executions.count; i++) {
        struct execution *execution = all[i];
        if (!execution->alive || execution->ends_ms > world.now_ms)
            continue;
        struct status_file *file = &execution->file;
        execution->alive = file->supervised = false;
        file->cause = execution->cause;
        file->wait_status =
            file->cause == END_NATURAL ? world.jobs[execution->job].exit_code << 8 : SIGTERM;
        file->ended_ms = clock_wall_ms();
        check_finish(execution);
        host->has_news = true;
        if (host->daemon)
            monitor_poll_all(host->daemon->node);
    }
}

void host_init(struct machine *host, int number)
{
    static char nowhere[] = "/nonexistent";
    *host = (struct machine){
        .instance = {.system = true,
                     .state_folder = nowhere,
                     .config_file = nowhere,
                     .socket_folder = nowhere},
        .disk = disk_new(false),
        .clock_skew_ms = draw(400) - 200,
    };
    snprintf(host->instance.host.name, sizeof host->instance.host.name, "h%d", number);
    for (int i = 0; i < CARDS; i++)
        host->modes[i] = COMPUTE_MODE_DEFAULT;
}

void host_kill_daemon(struct machine *host, int64_t down_ms)
{
    world.current = host;
    host->up_at_ms = MAX(host->up_at_ms, world.now_ms + down_ms);
    if (!host->daemon)
        return;
    trace("the daemon of %s dies", host->instance.host.name);
    host->dying = true;
    daemon_close(host->daemon);
    free(TAKE(host->daemon));
    host->dying = false;
}

void host_cut_power(struct machine *host, int64_t down_ms)
{
    host_kill_daemon(host, down_ms);
    trace("%s loses power", host->instance.host.name);
    world.power_cut_ms[host - world.hosts] = world.now_ms;
    disk_lose_unsynced(host->disk);
    host->boots++;
    for (int i = 0; i < CARDS; i++)
        host->modes[i] = COMPUTE_MODE_DEFAULT;
    AUTO_FREE void **all = map_values(&host->executions);
    for (size_t i = host->executions.count; i-- > 0;) {
        struct execution *execution = all[i];
        execution->cause = END_UNWATCHED;
        if (execution->alive)
            check_finish(execution);
        execution->alive = execution->file.supervised = false;
        /* Status files are not synced, so one may come back whole, blank or not at all. */
        if (one_in(3))
            execution->file = (struct status_file){0};
        else if (one_in(2))
            free(map_remove(&host->executions, execution->token));
    }
}

void host_clear(struct machine *host)
{
    host_kill_daemon(host, 0);
    map_clear(&host->executions, free);
    disk_free(host->disk);
}

static int advance_daemon(struct machine *host, struct error *err)
{
    if (!host->daemon) {
        host->daemon = xcalloc(1, sizeof *host->daemon);
        host->has_news = true;
        if (daemon_open(host->daemon, &host->instance, err) < 0 ||
            daemon_start(host->daemon, err) < 0)
            return -1;
    }
    link_advance(host);
    if (world.now_ms >= host->tick_at_ms) {
        host->tick_at_ms = world.now_ms + TICK_MS;
        host->has_news = true;
        daemon_tick(host->daemon);
    }
    answer_probe(host);
    for (int i = 0; i < STEPS_AT_ONCE && (host->has_news || daemon_has_work(host->daemon)); i++) {
        host->has_news = false;
        if (daemon_step(host->daemon, err) < 0)
            return -1;
    }
    return host->dying ? error_set(err, ERROR_SYSTEM, "it was killed") : 0;
}

void host_advance(struct machine *host)
{
    world.current = host;
    end_executions(host);
    struct error err;
    if (world.now_ms >= host->up_at_ms && advance_daemon(host, &err) < 0)
        host_kill_daemon(host, draw(2000));
}

bool process_queue_signal(struct process process, int signal, int value)
{
    (void)process, (void)signal, (void)value;
    return !world.current->dying;
}
