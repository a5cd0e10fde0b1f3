#include "batch/interactive.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "batch/login.h"
#include "batch/mail.h"
#include "launch/foreground.h"

/* If we are killed meanwhile, the daemon sees the connection close and withdraws the job. */
static int await_turn(struct batch_client *client, struct message *request, struct message *reply,
                      struct batch_interaction *interaction, struct error *err)
{
    if (session_send(&client->session, request, err) < 0)
        return -1;
    while (session_receive(&client->session, request, reply, err) == 0) {
        interaction->id = job_id_of_key(reply->body, "id");
        if (!json_object_get(request->body, "id"))
            interaction->announce(client, interaction->id, BATCH_ACCEPTED, NULL,
                                  interaction->context);
        if (reply->fd_count)
            return 0;
        json_object_set(request->body, "id", json_object_get(reply->body, "id"));
        AUTO_FREE char *reason = json_get_bytes(reply->body, "waiting");
        if (reason)
            interaction->announce(client, interaction->id, BATCH_WAITING, reason,
                                  interaction->context);
    }
    return -1;
}

/* Returns a descriptor that the job's command inherits. */
static int hold_manifest(const json_t *manifest, struct error *err)
{
    AUTO_CLOSE int fd = memfd_create("manifest", 0);
    if (fd < 0 || json_dumpfd(manifest, fd, JSON_COMPACT) < 0 || lseek(fd, 0, SEEK_SET) < 0)
        return error_errno(err, errno, "cannot hand over the job's manifest");
    return fd_take(&fd);
}

static int run(struct batch_client *client, struct launch_request *launch,
               struct batch_interaction *interaction, struct error *err)
{
    AUTO_JOB struct batch_job job;
    batch_job_read(&job, client->dialect, launch->manifest);
    if (!job.directory)
        return error_set(err, ERROR_SYSTEM, "gpulotd sent no manifest for the job");
    batch_mail(&job, BATCH_BEGUN, 0);
    AUTO_CLOSE int manifest = hold_manifest(launch->manifest, err);
    if (manifest < 0)
        return -1;
    AUTO_FREE char *program = batch_program(client->dialect);
    AUTO_STRINGS struct strings argv = {0};
    strings_add(&argv, program);
    strings_add(&argv, "lead");
    strings_addf(&argv, "%d", manifest);
    for (char *const *word = interaction->words; *word; word++)
        strings_add(&argv, *word);

    interaction->announce(client, interaction->id, BATCH_GRANTED, NULL, interaction->context);
    if (foreground_run(&client->session.instance, client->session.socket, launch, argv.items,
                       &interaction->end, &(bool){false}, err) < 0)
        return -1;
    if (interaction->end.cause != END_NATURAL)
        batch_mail(&job, BATCH_ABORTED, 0);
    batch_mail(&job, BATCH_ENDED, interaction->end.wait_status);
    return 0;
}

int batch_interact(struct batch_client *client, struct message *request, const char *directory,
                   struct batch_interaction *interaction, struct error *err)
{
    AUTO_TEXT struct text environment = request->attachment;
    request->attachment = (struct text){0};
    /* On any other host the job is started as a submitted one is. */
    if (client->clustered)
        text_add_bytes(&request->attachment, environment.data, environment.length);
    json_object_set_new(request->body, "steerable", json_true());
    AUTO_MESSAGE struct message reply = {0};
    if (await_turn(client, request, &reply, interaction, err) < 0)
        return -1;
    if (chdir(directory) < 0)
        return error_errno(err, errno, "cannot enter %s", directory);
    AUTO_LAUNCH_REQUEST struct launch_request launch;
    launch_request_decode(&reply, &launch);
    SWAP(launch.environment, environment);
    return run(client, &launch, interaction, err);
}
