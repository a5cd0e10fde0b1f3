#include "daemon/operations.h"

#include <errno.h>
#include <grp.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "daemon/desk/accounting.h"
#include "daemon/desk/alter.h"
#include "daemon/desk/control.h"
#include "daemon/desk/report.h"
#include "daemon/desk/submit.h"
#include "daemon/desk/wait.h"
#include "daemon/host/drain.h"
#include "daemon/host/exporter.h"
#include "daemon/host/run.h"
#include "daemon/host/status.h"
#include "daemon/host/watch.h"
#include "daemon/users.h"

#define BURST_MS 10

static int op_daemon(struct call *call, struct error *err)
{
    (void)err;
    const struct site *site = &call->daemon->site;
    json_object_set_new(call->reply.body, "metrics_url",
                        json_nonempty(exporter_url(call->daemon->exporter)));
    return json_object_update_new(call->reply.body,
                                  json_pack("{si ss sb so}", "pid", getpid(), "version",
                                            GPULOT_VERSION, "system", site->system, "state_folder",
                                            json_from_bytes(site->state_folder)));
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

static const struct operation operations[] = {
    {"alter", op_alter, READING_FRESH},    {"cancel", op_cancel, READING_NONE},
    {"daemon", op_daemon, READING_NONE},   {"drain", op_drain, READING_FRESH},
    {"ended", op_ended, READING_NONE},     {"environment", op_environment, READING_NONE},
    {"gpus", op_gpus, READING_FRESH},      {"hold", op_hold, READING_NONE},
    {"jobs", op_jobs, READING_ANY},        {"join", op_join, READING_NONE},
    {"labels", op_labels, READING_FRESH},  {"log", op_log, READING_NONE},
    {"release", op_release, READING_NONE}, {"resume", op_resume, READING_FRESH},
    {"retry", op_retry, READING_FRESH},    {"run", op_run, READING_FRESH},
    {"show", op_show, READING_ANY},        {"signal", op_signal, READING_NONE},
    {"status", op_status, READING_FRESH},  {"stop", op_stop, READING_NONE},
    {"submit", op_submit, READING_RECENT}, {"wait", op_wait, READING_NONE},
    {"usage", op_usage, READING_ANY},      {"watch", op_watch, READING_ANY},
    {"why", op_why, READING_FRESH},
};

const struct operation *operation_find(const json_t *request, struct error *err)
{
    int64_t version = json_get_integer(request, "api", 0);
    const char *name = json_get_string(request, "op", "");
    for (size_t i = 0; version >= 1 && version <= API_VERSION && i < ARRAY_LEN(operations); i++) {
        if (string_equal(operations[i].name, name))
            return &operations[i];
    }
    error_set(err, ERROR_INVALID,
              "gpulotd " GPULOT_VERSION " does not know the request '%.40s' of version %lld; after "
              "an upgrade, run 'gpulot daemon stop'",
              name, (long long)version);
    return NULL;
}

int64_t operation_reading(const struct operation *operation, const struct call *call)
{
    struct daemon *d = call->daemon;
    if (operation->reading < READING_RECENT)
        return operation->reading == READING_ANY;
    bool decides_now = json_get_bool(call->request.body, "no_wait") ||
                       json_get_bool(call->request.body, "dry_run");
    if (operation->reading == READING_RECENT && !decides_now &&
        clock_steady_ms() - d->submitted_at_ms < BURST_MS)
        return d->readings_done;
    return daemon_want_reading(d);
}

int operation_perform(const struct operation *operation, struct call *call, struct error *err)
{
    if (operation->reading >= READING_RECENT)
        settings_refresh(call->daemon);
    return operation->perform(call, err);
}

gid_t *call_groups(const struct call *call, size_t *count)
{
    socklen_t size = 0;
    getsockopt(call->fd, SOL_SOCKET, SO_PEERGROUPS, NULL, &size);
    gid_t *groups = xcalloc(size, 1);
    bool known = getsockopt(call->fd, SOL_SOCKET, SO_PEERGROUPS, groups, &size) == 0;
    *count = known ? size / sizeof *groups : 0;
    return groups;
}

bool call_is_admin(const struct call *call)
{
    if (call->peer.uid == 0 || call->peer.uid == geteuid())
        return true;
    const char *name = call->daemon->config->admin_group;
    int64_t gid = UNKNOWN;
    if (name && integer_parse(name, 0, UINT32_MAX, &gid, NULL) < 0) {
        const struct group *group = getgrnam(name);
        gid = group ? (int64_t)group->gr_gid : UNKNOWN;
    }
    size_t count = 0;
    AUTO_FREE gid_t *groups = call_groups(call, &count);
    bool member = call->peer.gid == gid;
    for (size_t i = 0; i < count; i++)
        member = member || groups[i] == gid;
    return member;
}

int call_check_owner(const struct call *call, uid_t owner, const char *deed, struct job_id id,
                     struct error *err)
{
    if (call->peer.uid == owner || call_is_admin(call))
        return 0;
    return error_set(err, ERROR_DENIED,
                     "job %s belongs to %s; only they or an administrator may %s",
                     job_id_label(id).text, user_get(call->daemon, owner)->name.text, deed);
}

int id_from_json(const json_t *json, struct job_id *id, struct error *err)
{
    AUTO_FREE char *text = json_to_bytes(json);
    return job_id_parse(text ? text : "", id, err);
}

int no_such_job(struct job_id id, struct error *err)
{
    return error_set(err, ERROR_NOT_FOUND, "no job %s", job_id_label(id).text);
}
