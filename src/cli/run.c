/* run and shell: a job in the foreground. */
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/account.h"
#include "base/alloc.h"
#include "base/exit.h"
#include "base/file.h"
#include "base/log.h"
#include "base/output.h"
#include "cli/job_options.h"
#include "cli/preflight.h"
#include "cli/verbs.h"
#include "job/id.h"
#include "job/state.h"
#include "launch/command.h"
#include "launch/foreground.h"

/* A shell stops a loop or a script only if its child really died of the terminal's interrupt. */
static void leave_queue(int signal, siginfo_t *info, void *context)
{
    (void)context;
    if (signal == SIGINT && info->si_code == SI_KERNEL)
        exit_by_signal(SIGINT);
    _exit(128 + signal);
}

/* exec resets handlers, so the command still inherits the caller's signal dispositions. */
static void leave_queue_on_signals(void)
{
    static const int signals[] = {SIGHUP, SIGINT, SIGTERM};
    for (size_t i = 0; i < ARRAY_LEN(signals); i++) {
        struct sigaction old, new = {.sa_sigaction = leave_queue, .sa_flags = SA_SIGINFO};
        if (sigaction(signals[i], NULL, &old) == 0 && old.sa_handler != SIG_IGN)
            sigaction(signals[i], &new, NULL);
    }
}

static int await_launch(struct session *session, struct message *request, struct message *reply,
                        struct error *err)
{
    leave_queue_on_signals();
    if (session_send(session, request, err) < 0)
        return -1;
    /* Capture the environment while the daemon handles the request. */
    AUTO_TEXT struct text environment = {0};
    instance_environment(&session->instance, &environment);
    bool waited = false;
    while (session_receive(session, request, reply, err) == 0) {
        if (reply->fd_count && waited)
            log_notice("job %s is starting", cell_of(reply->body, "id").text);
        if (reply->fd_count || json_get_bool(request->body, "dry_run")) {
            text_add_bytes(&reply->attachment, environment.data, environment.length);
            return 0;
        }
        json_object_set(request->body, "id", json_object_get(reply->body, "id"));
        if (json_object_get(reply->body, "waiting")) {
            log_notice("job %s is waiting: %s", cell_of(reply->body, "id").text,
                       cell_of(reply->body, "waiting").text);
            waited = true;
        }
    }
    return -1;
}

/* The job as `show` has it, or NULL. Starts no daemon. */
static json_t *ask_how_it_ended(const struct instance *instance, const char *id)
{
    struct error err;
    AUTO_MESSAGE struct message reply = {0},
                                request = {.body = json_pack("{ss ss}", "op", "show", "id", id)};
    AUTO_CLOSE int socket = client_connect(instance, &err);
    return socket >= 0 && client_call(socket, &request, &reply, &err) == 0 ? TAKE(reply.body)
                                                                           : NULL;
}

/* The supervisor does not know why the job was stopped. */
static void explain_stop(const struct instance *instance, const char *id)
{
    AUTO_JSON json_t *job = ask_how_it_ended(instance, id);
    if (json_get_bool(job, "hardware_failure"))
        log_notice("job %s was ended by a %s", id, cell_of(job, "reason").text);
    else if (json_get_bool(job, "stopped_for_overrun"))
        log_notice("job %s was ended: %s", id, cell_of(job, "reason").text);
    else if (json_get_string(job, "preempted_by", NULL))
        log_notice("job %s was %s", id, cell_of(job, "reason").text);
    else
        log_notice("job %s was cancelled", id);
}

/* Only the daemon can tell whether it was for want of memory. */
static void explain_kill(const struct instance *instance, const char *id)
{
    AUTO_JSON json_t *job = ask_how_it_ended(instance, id);
    if (job_state_failed(job_state_of(job)))
        log_notice("job %s has failed: %s", id, cell_of(job, "reason").text);
}

/* A multi-node job ends when it has ended on every node, and any node may decide its status. */
static int await_other_hosts(struct session *session, const char *id, int own_status,
                             struct error *err)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    fd_close(&session->socket);
    AUTO_JSON json_t *ended =
        session_ask(session, json_pack("{ss s[s]}", "op", "wait", "ids", id), err);
    AUTO_JSON json_t *job =
        ended ? session_ask(session, json_pack("{ss ss}", "op", "show", "id", id), err) : NULL;
    if (!job)
        return own_status ? own_status : -1;
    enum job_state state = job_state_of(job);
    if (state == JOB_DONE)
        return 0;
    log_notice("job %s has ended as %s: %s", id, cell_of(job, "state").text,
               cell_of(job, "reason").text);
    int status = (int)json_get_integer(job, "exit_code", 0);
    return state == JOB_TIMEOUT ? EXIT_TIME_LIMIT : status ? status : EXIT_REFUSED;
}

static int run_launch(struct session *session, struct message *reply, char **argv,
                      struct error *err)
{
    AUTO_LAUNCH_REQUEST struct launch_request launch;
    launch_request_decode(reply, &launch);
    struct status_file file;
    bool interrupted = false;
    if (foreground_run(&session->instance, session->socket, &launch, argv, &file, &interrupted,
                       err) < 0)
        return -1;
    const char *id = launch.id.text;
    if (file.cause == END_UNWATCHED)
        return error_set(err, ERROR_SYSTEM, "job %s was ended, because its supervisor was killed",
                         id);
    if (launch.multi_node && !interrupted)
        return await_other_hosts(session, id, status_file_exit_code(&file), err);
    if (file.cause == END_TIME_LIMIT) {
        log_notice("job %s reached its time limit of %s", id,
                   duration_label(file.time_limit_s).text);
        return EXIT_TIME_LIMIT;
    }
    if (file.cause == END_STOPPED)
        explain_stop(&session->instance, id);
    else if (launch.joins_cgroup && status_file_exit_code(&file) == 128 + SIGKILL)
        explain_kill(&session->instance, id);
    if (interrupted && WIFSIGNALED(file.wait_status) && WTERMSIG(file.wait_status) == SIGINT)
        exit_by_signal(SIGINT);
    return status_file_exit_code(&file);
}

/* A multi-node job needs the caller's whole context, since other nodes start it as for submit. */
static int describe_caller(const struct session *session, const struct arguments *arguments,
                           struct message *request, struct error *err)
{
    bool multi_node = false;
    for (size_t i = 0; i < arguments->request_count; i++)
        multi_node = multi_node || string_equal(arguments->request[i].name, "nodes");
    if (multi_node)
        return job_body_add_caller(session, request, err);
    AUTO_FREE char *directory = getcwd(NULL, 0);
    return json_object_set_new(request->body, "caller",
                               json_pack("{so}", "directory", json_from_bytes(directory)));
}

static int run_command(struct session *session, const struct arguments *arguments, char **argv,
                       struct error *err)
{
    bool dry_run = option_given(arguments, "dry-run");
    if (!dry_run && (!argv[0] || option_given(arguments, "json"))) {
        error_set(err, ERROR_INVALID,
                  argv[0] ? "--json goes with --dry-run" : "the command is missing");
        return VERB_MISUSED;
    }
    AUTO_MESSAGE struct message reply = {0}, request = {.body = job_body("run", arguments, err)};
    if (!request.body || job_body_add_command(request.body, arguments, argv, err) < 0)
        return VERB_MISUSED;
    if (describe_caller(session, arguments, &request, err) < 0)
        return -1;
    json_object_set_new(request.body, "steerable", json_true());
    if (argv[0])
        preflight_directives(argv);
    if (await_launch(session, &request, &reply, err) < 0) {
        if (err->kind != ERROR_BUSY || !option_given(arguments, "no-wait"))
            return -1;
        log_notice("%s", err->text);
        return EXIT_NO_ROOM;
    }
    if (!dry_run)
        return run_launch(session, &reply, argv, err);
    print_dry_run(reply.body, arguments);
    return 0;
}

static int run(struct session *session, const struct arguments *arguments, struct error *err)
{
    return run_command(session, arguments, arguments->operands, err);
}

static int shell(struct session *session, const struct arguments *arguments, struct error *err)
{
    const char *chosen = getenv("SHELL");
    AUTO_FREE char *program = chosen && *chosen ? xstrdup(chosen) : account_shell(geteuid());
    return run_command(session, arguments, (char *[]){program ? program : "/bin/sh", NULL}, err);
}

const struct verb verb_run = {
    .name = "run",
    .synopsis = "[REQUEST] -- COMMAND...",
    .summary = "wait for cards, then run a command in the foreground",
    .details = "It exits with the command's status, 128 + signal, 124 at the time limit, 125 if\n"
               "gpulot refuses or fails, 126 or 127 if the command cannot be run, and 75 if\n"
               "there is no room and --no-wait was given.\n",
    .examples = "  gpulot run --gpus 2 -- python train.py\n"
                "  gpulot run --share 10G --time 2h -- python serve.py\n",
    .syntax = {{job_options, new_job_options},
               .request_flags = request_flag_at,
               .command = true,
               .max_operands = SIZE_MAX},
    .perform = run,
    .runs_command = true,
};

const struct verb verb_shell = {
    .name = "shell",
    .synopsis = "[REQUEST]",
    .summary = "hold cards while you work in a shell",
    .examples = "  gpulot shell --vram 24G --time 4h\n",
    .syntax = {{job_options, new_job_options}, .request_flags = request_flag_at},
    .perform = shell,
    .runs_command = true,
};
