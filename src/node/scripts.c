#include "node/scripts.h"

#include <errno.h>
#include <event2/event.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/log.h"
#include "node/health.h"
#include "node/node_job.h"
#include "node/scan.h"
#include "request/mask.h"
#include "rpc/loop.h"
#include "rpc/server.h"

/* A script's writes past this fail. */
#define OUTPUT_MOST_BYTES (64 << 20)
/* Of a failed script's output, so much of the end is logged. */
#define LOGGED_BYTES 2000

static void stop_watching(struct job_scripts *scripts)
{
    if (scripts->exited)
        event_free(TAKE(scripts->exited));
    fd_close(&scripts->command.pidfd);
    fd_close(&scripts->output);
}

void job_scripts_clear(struct job_scripts *scripts)
{
    if (!scripts->command.pid)
        return;
    kill(-scripts->command.pid, SIGKILL);
    stop_watching(scripts);
}

static void add_variables(const struct node_job *job, const char *name, struct strings *changes)
{
    AUTO_FREE char *uuids = mask_write_uuids(&job->record.grant);
    strings_addf(changes, "GPULOT_SCRIPT=%s", name);
    strings_addf(changes, "GPULOT_JOB_ID=%s", job_id_label(job->id).text);
    strings_addf(changes, "GPULOT_JOB_NAME=%s", job->job_name ? job->job_name : "");
    strings_addf(changes, "GPULOT_JOB_UID=%u", job->owner);
    strings_addf(changes, "GPULOT_JOB_USER=%s", node_user_name(job->node, job->owner).text);
    strings_addf(changes, "GPULOT_GPUS=%s", uuids);
}

/* The output is kept in memory, so its size is fixed. */
static int make_output(struct error *err)
{
    AUTO_CLOSE int fd = memfd_create("gpulot-script", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0 || ftruncate(fd, OUTPUT_MOST_BYTES) < 0 || fcntl(fd, F_ADD_SEALS, F_SEAL_GROW) < 0)
        return error_errno(err, errno, "no file for its output");
    return fd_take(&fd);
}

static int start(struct node_job *job, const char *name, const struct job_script *script,
                 struct error *err)
{
    struct job_scripts *scripts = &job->scripts;
    AUTO_STRINGS struct strings changes = {0};
    add_variables(job, name, &changes);
    AUTO_CLOSE int input = open("/dev/null", O_RDONLY | O_CLOEXEC), output = make_output(err);
    if (output < 0 || site_command_start(&scripts->command, &script->command, &changes, input,
                                         output, script->timeout_s, err) < 0)
        return error_wrap(err, "could not be started");
    scripts->output = fd_take(&output);
    /* Without a pidfd, its end is found at the next tick. */
    if (scripts->command.pidfd >= 0) {
        scripts->exited = event_new(event_get_base(job->node->poll_timer), scripts->command.pidfd,
                                    EV_READ, loop_wake, NULL);
        event_add(scripts->exited, NULL);
    }
    return 0;
}

/* Adds the end of what it wrote, as one line. */
static void read_output(int fd, struct text *line)
{
    int64_t size = lseek(fd, 0, SEEK_CUR), length = MIN(size, LOGGED_BYTES);
    if (size <= 0 || fd_read_at(fd, size - length, (size_t)length, line, NULL) < 0)
        return;
    for (size_t i = 0; i < line->length; i++) {
        if ((unsigned char)line->data[i] < ' ')
            line->data[i] = ' ';
    }
}

static void drain_host(struct node_job *job, const char *name, const char *failure, char *output)
{
    struct local_node *n = job->node;
    const char *words = string_trim(output);
    AUTO_FREE char *start =
        xasprintf("the %s of %s %s%s", name, job->name, failure, *words ? ": " : "");
    log_notice("%s%s; the host is drained", start, words);
    /* A script's last words are the likeliest to say what went wrong. */
    size_t room = DRAIN_REASON_SIZE - 1 - MIN(strlen(start), DRAIN_REASON_SIZE - 1);
    words += strlen(words) - MIN(strlen(words), room);
    while ((*words & 0xc0) == 0x80)
        words++;
    AUTO_FREE char *reason = xasprintf("%s%s", start, words);
    AUTO_FAULT_LOG struct fault_log changed;
    fault_log_copy(&changed, &n->health->faults);
    if (!node_health_node_drain(n))
        fault_log_drain(&changed, NULL, reason);
    if (node_health_adopt(n, &changed, NULL) < 0)
        node_note_failed_start(n, reason);
    if (job->phase == PHASE_STARTING)
        node_job_give_back(job, reason, OBSTACLE_NONE);
}

/* Takes the job from the stage before `running`, through that, to the one after it. */
static bool advance(struct node_job *job, enum script_stage running)
{
    struct job_scripts *scripts = &job->scripts;
    const char *name = running == IN_PROLOG ? "prolog" : "epilog";
    const struct job_script *script =
        running == IN_PROLOG ? &job->node->config->prolog : &job->node->config->epilog;
    struct error failure = {0};
    AUTO_TEXT struct text output = {0};
    if (scripts->stage == running) {
        if (!site_command_poll(&scripts->command, &failure))
            return false;
        read_output(scripts->output, &output);
        stop_watching(scripts);
    } else if (script->command.count && !job->parent && start(job, name, script, &failure) == 0) {
        scripts->stage = running;
        return false;
    }
    scripts->stage = running + 1;
    AUTO_FREE char *words = xstrdup(text_get(&output));
    if (failure.kind)
        drain_host(job, name, failure.text, words);
    return true;
}

bool scripts_run_prolog(struct node_job *job)
{
    if (job->scripts.stage > IN_PROLOG)
        return true;
    bool has_run = job->scripts.stage == IN_PROLOG;
    if (!advance(job, IN_PROLOG) || job->phase != PHASE_STARTING)
        return false;
    if (!has_run)
        return true;
    /* Its time limit does not count the prolog, during which a card may have been taken. */
    job->record.since_ticks = ticks_now();
    job->unreported = true;
    if (job->record.grant.gpu_count)
        job->listed_at_scan = node_want_processes(job->node, &job->record.grant);
    rpc_server_wake(job->node->server);
    return false;
}

bool scripts_run_epilog(struct node_job *job)
{
    struct job_scripts *scripts = &job->scripts;
    if (scripts->stage == IN_PROLOG && !advance(job, IN_PROLOG))
        return false;
    bool has_had_prolog = scripts->stage == AFTER_PROLOG && job->node->config->prolog.command.count;
    if (scripts->stage == AFTER_EPILOG ||
        (scripts->stage != IN_EPILOG && !has_had_prolog && !node_job_began(job)))
        return true;
    return advance(job, IN_EPILOG);
}
