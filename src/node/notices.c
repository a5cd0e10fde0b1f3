#include "node/notices.h"

#include <errno.h>
#include <sys/mman.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"
#include "launch/request.h"
#include "launch/tree.h"
#include "manager/events.h"
#include "node/account.h"

#define TIME_LIMIT_S 300
#define CGROUP "notify"

struct notice {
    struct job_launch launch;
    int64_t added_ms;
};

void notices_add(struct local_node *n, struct job_launch *launch)
{
    *ARRAY_PUSH(n->notices, n->notice_count) = (struct notice){*launch, clock_steady_ms()};
    *launch = JOB_LAUNCH_INIT;
}

/* They share one cgroup, which is made again whenever it is empty. */
static int confine(const struct local_node *n, struct launch_request *request, struct error *err)
{
    struct confinement confinement = {.processes = n->config->max_processes};
    if (n->inventory)
        node_devices_not_granted(n, &(struct grant){0}, &confinement.denied);
    AUTO_FREE dev_t *numbers = confinement.denied.numbers;
    /* One that was made a moment ago is about to be joined. */
    bool is_in_use =
        clock_steady_ms() < n->notices_confined_until_ms || cgroup_signal(n->cgroups, CGROUP, 0);
    if (!is_in_use && cgroup_create(n->cgroups, CGROUP, &confinement, err) < 0)
        return -1;
    cgroup_procs_files(n->cgroups, CGROUP, &request->cgroup_files);
    return 0;
}

static int start(struct local_node *n, struct job_launch *launch, struct error *err)
{
    struct job_spec *spec = &launch->spec;
    if (!json_get_string(launch->event, "host", NULL))
        json_object_set_new(launch->event, "host", json_from_bytes(n->instance->host.name));
    AUTO_LAUNCH_REQUEST struct launch_request request = {
        .id = job_id_label(launch->id),
        .time_limit_s = TIME_LIMIT_S,
        .grace_s = n->config->kill_grace_s,
        .manifest = json_incref(launch->event),
        .fds = {memfd_create("gpulot-notify", MFD_CLOEXEC)},
        .fd_count = 1,
        .log = node_log_path(n, launch->id),
        .max_log_mib = n->config->history_max_log_mib,
        .is_line = true,
        .is_notice = true,
    };
    if (launch_status_fd(&request) < 0)
        return error_errno(err, errno, "cannot make its status file");
    if (n->cgroups && confine(n, &request, err) < 0)
        return -1;
    n->notices_confined_until_ms = clock_steady_ms() + TIME_LIMIT_S * INT64_C(1000);
    job_spec_command(spec, spec->exec.notify, &request.argv);
    event_add_variables(launch->event, &request.variables);
    strings_add(&request.variables, TOKEN_VARIABLE);
    strings_add(&request.variables, MANAGER_VARIABLE);
    SWAP(request.attrs, spec->exec.attrs);
    SWAP(request.credential, spec->credential);
    SWAP(request.environment, launch->environment);
    AUTO_MESSAGE struct message message = {0};
    launch_request_encode(&request, &message);
    return launcher_send(&n->launcher, n->instance, n->cgroups, &message, err);
}

void notices_start(struct local_node *n)
{
    size_t kept = 0;
    for (struct notice *notice = n->notices; notice && notice < n->notices + n->notice_count;
         notice++) {
        struct job_spec *spec = &notice->launch.spec;
        struct error err;
        int known = account_resolve(n, &spec->origin, spec->owner, notice->added_ms,
                                    &spec->credential, &err);
        if (known == 0) {
            n->notices[kept++] = *notice;
            continue;
        }
        if (known < 0 || start(n, &notice->launch, &err) < 0)
            log_notice("job %s: cannot run its --notify: %s", job_id_label(notice->launch.id).text,
                       err.text);
        job_launch_clear(&notice->launch);
    }
    n->notice_count = kept;
}

void notices_free(struct local_node *n)
{
    while (n->notice_count)
        job_launch_clear(&n->notices[--n->notice_count].launch);
    free(TAKE(n->notices));
    if (n->cgroups)
        cgroup_remove(n->cgroups, CGROUP);
}
