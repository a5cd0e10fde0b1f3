#include "pbs/interactive.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/environment.h"
#include "base/file.h"
#include "base/log.h"
#include "launch/foreground.h"
#include "pbs/login.h"
#include "pbs/mail.h"
#include "pbs/runner.h"
#include "pbs/spool.h"
#include "pbs/task_server.h"

static void announce(const char *before, const json_t *reply, const char *server, const char *after)
{
    printf("qsub: %sjob %s.%s %s\n", before, json_get_string(reply, "id", ""), server, after);
    fflush(stdout);
}

/* If we are killed meanwhile, the daemon sees the connection close and withdraws the job. */
static int await_turn(struct pbs_client *client, struct message *request, struct message *reply,
                      struct error *err)
{
    if (session_send(&client->session, request, err) < 0)
        return -1;
    while (session_receive(&client->session, request, reply, err) == 0) {
        if (!json_object_get(request->body, "id"))
            announce("waiting for ", reply->body, client->server, "to start");
        if (reply->fd_count)
            return 0;
        json_object_set(request->body, "id", json_object_get(reply->body, "id"));
        AUTO_FREE char *reason = json_get_bytes(reply->body, "waiting");
        if (reason)
            log_notice("%s", reason);
    }
    return -1;
}

static void replace_environment(const struct text *environment)
{
    AUTO_FREE char **entries = environment_vector(environment);
    clearenv();
    for (char **entry = entries; *entry; entry++) {
        const char *equals = strchr(*entry, '=');
        AUTO_FREE char *name = equals ? xstrndup(*entry, (size_t)(equals - *entry)) : NULL;
        if (name)
            setenv(name, equals + 1, true);
    }
}

static int run_shell(struct pbs_client *client, const struct pbs_job *job, struct message *reply,
                     char *command, struct error *err)
{
    AUTO_FREE char *directory = pbs_job_start_directory(job);
    if (chdir(directory) < 0)
        return error_errno(err, errno, "cannot enter %s", directory);
    AUTO_FREE char *self = path_beside_program("gpulot-pbs");
    AUTO_FREE char *shell = pbs_login_shell(&job->options);
    char *verb = pbs_job_spans(job) ? "lead" : "login";
    char *argv[] = {self, verb, shell, shell, command ? "-c" : NULL, command, NULL};
    announce("", reply->body, client->server, "ready\n");
    pbs_mail(job, PBS_BEGUN, 0);
    AUTO_LAUNCH_REQUEST struct launch_request launch;
    launch_request_decode(reply, &launch);
    instance_environment(&client->session.instance, &launch.environment);
    struct status_file file;
    bool interrupted = false;
    if (foreground_run(&client->session.instance, client->session.socket, &launch, argv, &file,
                       &interrupted, err) < 0)
        return -1;
    if (file.cause != END_NATURAL)
        pbs_mail(job, PBS_ABORTED, 0);
    pbs_mail(job, PBS_ENDED, pbs_exit_status(file.wait_status));
    log_notice("job %s.%s %s", job_id_label(job->id).text, client->server,
               file.cause == END_NATURAL      ? "completed"
               : file.cause == END_TIME_LIMIT ? "reached its walltime"
                                              : "was ended");
    return file.cause == END_UNWATCHED ? 1 : status_file_exit_code(&file);
}

int pbs_interact(struct pbs_client *client, struct message *request, const char *command,
                 struct error *err)
{
    AUTO_TEXT struct text environment = request->attachment;
    request->attachment = (struct text){0};
    /* On any other host the job is started as a submitted one is. */
    if (client->clustered)
        text_add_bytes(&request->attachment, environment.data, environment.length);
    AUTO_MESSAGE struct message reply = {0};
    if (await_turn(client, request, &reply, err) < 0)
        return -1;
    const json_t *manifest = json_object_get(reply.body, "manifest");
    AUTO_JOB struct pbs_job job;
    pbs_job_read(&job, manifest);
    if (!job.directory)
        return error_set(err, ERROR_SYSTEM, "gpulotd sent no manifest for the job");
    replace_environment(&environment);
    AUTO_SPOOL struct pbs_spool spool = PBS_NO_SPOOL;
    AUTO_FREE char *words = xstrdup(command);
    return pbs_spool_create(&spool, &job, manifest, err) < 0
               ? -1
               : run_shell(client, &job, &reply, words, err);
}

int pbs_lead(const char *shell, char *const *command)
{
    struct error err;
    if (pbs_task_server_detach(&err) == 0)
        return pbs_login(shell, command);
    log_notice("%s", err.text);
    return EXIT_REFUSED;
}
