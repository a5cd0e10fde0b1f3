#include "daemon/host/services.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "daemon/desk/accounting.h"
#include "daemon/desk/alter.h"
#include "daemon/desk/control.h"
#include "daemon/desk/report.h"
#include "daemon/desk/submit.h"
#include "daemon/desk/wait.h"
#include "daemon/host/drain.h"
#include "daemon/host/exporter.h"
#include "daemon/host/ground.h"
#include "daemon/host/logind.h"
#include "daemon/host/run.h"
#include "daemon/host/status.h"
#include "daemon/host/watch.h"
#include "daemon/member/enrol.h"
#include "daemon/member/offer.h"
#include "daemon/users.h"
#include "launch/order.h"

/* After a pause this long between submissions. */
#define LOGIND_REREAD_MS 1000

static int op_daemon(struct call *call, struct error *err)
{
    (void)err;
    const struct instance *instance = &call->daemon->instance;
    json_object_set_new(call->reply.body, "metrics_url",
                        json_nonempty(exporter_url(call->daemon->exporter)));
    return json_object_update_new(
        call->reply.body,
        json_pack("{si ss sb so}", "pid", getpid(), "version", GPULOT_VERSION, "system",
                  instance->system, "state_folder", json_from_bytes(instance->state_folder)));
}

static int op_stop(struct call *call, struct error *err)
{
    if (!call_is_admin(call))
        return error_set(err, ERROR_DENIED, "only an administrator may stop the system's gpulotd");
    struct daemon *d = call->daemon;
    json_object_set_new(call->reply.body, "jobs", json_integer((json_int_t)d->submissions.count));
    d->stopping = true;
    return op_daemon(call, err);
}

static void warn_of_logout(struct call *call)
{
    struct daemon *d = call->daemon;
    if (!d->logout_warning || clock_steady_ms() - d->submitted_at_ms > LOGIND_REREAD_MS) {
        AUTO_FREE char *cgroup = file_read_value("/proc/self/cgroup");
        struct text warning = {0};
        logind_would_kill("", cgroup ? cgroup : "", user_get(d, call->peer.uid)->name.text,
                          &warning);
        free(d->logout_warning);
        d->logout_warning = text_take(&warning);
    }
    if (*d->logout_warning)
        call_notice(call, "%s", d->logout_warning);
}

static int op_submit_here(struct call *call, struct error *err)
{
    if (op_submit(call, err) < 0)
        return -1;
    const char *limit = caller_out_of_reach(json_object_get(call->request.body, "caller"));
    if (limit)
        call_notice(call, "the job gets gpulotd's '%s' limit, which is tighter than yours%s", limit,
                    call->daemon->instance.system
                        ? ""
                        : "; 'gpulot daemon stop' lets the next one start with yours");
    if (!call->daemon->instance.system)
        warn_of_logout(call);
    call->daemon->submitted_at_ms = clock_steady_ms();
    return 0;
}

int reply_add_log(struct call *call, struct error *err)
{
    struct job_id id;
    if (id_from_json(json_object_get(call->request.body, "id"), &id, err) < 0)
        return -1;
    AUTO_FREE char *path = host_log_path(call->daemon, id, NULL);
    int fd = open(path, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    if (fd >= 0)
        call->reply.fds[call->reply.fd_count++] = fd;
    return fd >= 0 || errno == ENOENT ? 0 : error_errno(err, errno, "%s", path);
}

static int op_log_here(struct call *call, struct error *err)
{
    return op_log(call, err) < 0 ? -1 : reply_add_log(call, err);
}

const struct operation host_operations[] = {
    {"alter", op_alter, READING_FRESH},
    {"cancel", op_cancel, READING_NONE},
    {"daemon", op_daemon, READING_NONE},
    {"drain", op_drain, READING_FRESH},
    {"ended", op_ended, READING_NONE},
    {"enrol", op_enrol, READING_ANY},
    {"environment", op_environment, READING_NONE},
    {"gone", op_not_enrolled, READING_NONE},
    {"gpus", op_gpus, READING_FRESH},
    {"hold", op_hold, READING_NONE},
    {"jobs", op_jobs, READING_ANY},
    {"join", op_join, READING_NONE},
    {"labels", op_labels, READING_FRESH},
    {"leave", op_not_enrolled, READING_NONE},
    {"log", op_log_here, READING_NONE},
    {"nodes", op_own_node, READING_FRESH},
    {"release", op_release, READING_NONE},
    {"resume", op_resume, READING_FRESH},
    {"retry", op_retry, READING_FRESH},
    {"run", op_run, READING_FRESH},
    {"show", op_show, READING_ANY},
    {"signal", op_signal, READING_NONE},
    {"status", op_status, READING_FRESH},
    {"stop", op_stop, READING_NONE},
    {"submit", op_submit_here, READING_RECENT},
    {"usage", op_usage, READING_ANY},
    {"wait", op_wait, READING_NONE},
    {"watch", op_watch, READING_ANY},
    {"why", op_why, READING_FRESH},
    {0},
};
