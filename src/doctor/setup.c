/* The checks of gpulot's own settings, folders and daemon. */
#include <errno.h>
#include <grp.h>
#include <libgen.h>
#include <unistd.h>

#include "api/logind.h"
#include "base/account.h"
#include "base/alloc.h"
#include "base/file.h"
#include "base/output.h"
#include "base/units.h"
#include "doctor/checks.h"

/* Returns whether any rule names nobody. */
static bool report_unknown_users(struct context *context)
{
    bool any = false;
    for (size_t i = 0; i < context->config->limits.rule_count; i++) {
        const char *user = context->config->limits.rules[i].user;
        if (account_uid(user) != UNKNOWN)
            continue;
        context_report(context, LEVEL_WARNING, "mend the name, or take the rule out",
                       "user_limits has '%s', and this host has no such user", user);
        any = true;
    }
    return any;
}

static bool group_exists(const char *name)
{
    return integer_parse(name, 0, UINT32_MAX, &(int64_t){0}, NULL) == 0 || getgrnam(name);
}

/* Returns whether any project has a member that is nobody. */
static bool report_unknown_members(struct context *context)
{
    const struct limits_config *limits = &context->config->limits;
    bool any = false;
    for (const struct project_config *project = limits->projects;
         project < limits->projects + limits->project_count; project++) {
        for (size_t i = 0; i < project->members.count; i++) {
            const char *member = project->members.items[i];
            if (*member == '@' ? group_exists(member + 1) : account_uid(member) != UNKNOWN)
                continue;
            context_report(context, LEVEL_WARNING, "mend the name, or take the member out",
                           "the project %s has '%s', and this host has no such %s", project->name,
                           member, *member == '@' ? "group" : "user");
            any = true;
        }
    }
    return any;
}

const char *doctor_config(struct context *context)
{
    const char *path = context->instance.config_file, *group = context->config->admin_group;
    bool names_nobody = report_unknown_users(context);
    names_nobody = report_unknown_members(context) || names_nobody;
    if (context->config_problem.kind)
        context_report(context, LEVEL_ERROR, "mend the file; until then no new job is accepted",
                       "%s", context->config_problem.text);
    else if (group && !group_exists(group))
        context_report(context, LEVEL_WARNING, "mend the name, or make the group",
                       "admin_group is '%s', and this host has no such group", group);
    else if (!names_nobody)
        context_report(
            context, LEVEL_OK, NULL,
            access(path, F_OK) == 0 ? "%s is valid" : "there is no %s, and none is needed", path);
    return NULL;
}

static bool none_listens(const struct context *context)
{
    enum error_kind kind = context->daemon_problem.kind;
    return kind == ERROR_NOT_FOUND || kind == ERROR_CLOSED;
}

const char *doctor_daemon(struct context *context)
{
    bool system = context->instance.system;
    const char *restart = system ? "as root, 'systemctl restart gpulotd'; running jobs go on"
                                 : "'gpulot daemon stop'; running jobs go on";
    if (none_listens(context) && !system)
        return "none is running; the next command will start one";
    if (none_listens(context))
        context_report(context, LEVEL_ERROR, "as root, 'systemctl start gpulotd'",
                       "this host is set up for a system-wide gpulotd, and none is running");
    else if (!context->status)
        context_report(context, LEVEL_ERROR, restart, "gpulotd cannot be used: %s",
                       context->daemon_problem.text);
    else if (!string_equal(json_get_string(context->daemon, "version", ""), GPULOT_VERSION))
        context_report(context, LEVEL_WARNING, restart,
                       "gpulotd is version %s, and this is " GPULOT_VERSION,
                       cell_of(context->daemon, "version").text);
    else
        context_report(context, LEVEL_OK, NULL, "%s gpulotd answers (pid %s)",
                       system ? "the system's" : "your", cell_of(context->daemon, "pid").text);
    return NULL;
}

/* If the folder does not exist yet, checks its nearest existing parent. */
static void examine_state_folder(struct context *context)
{
    AUTO_FREE char *copy = xstrdup(context->instance.state_folder);
    char *folder = copy;
    while (access(folder, F_OK) < 0 && !string_equal(folder, "/"))
        folder = dirname(folder);
    AUTO_FREE char *inside = xasprintf("%s/.", folder);
    if (access(inside, W_OK) < 0)
        context_report(context, LEVEL_ERROR,
                       "make it writable, or set GPULOT_HOME to a folder of yours",
                       "the queue cannot be stored in %s: %s", folder, strerror(errno));
}

const char *doctor_permissions(struct context *context)
{
    static const char *const remedies[] = {
        [VENDOR_NVIDIA] = "join the group that owns /dev/nvidia*; in a container, pass the card in",
        [VENDOR_AMD] = "join the group that owns /dev/kfd, usually render, and log in again; in a "
                       "container, pass the card in",
    };
    const struct node *node = context->node;
    size_t open_count = 0;
    for (size_t i = 0; i < node->gpu_count; i++)
        open_count += node->gpus[i].health != HEALTH_INACCESSIBLE;
    for (const struct gpu *gpu = node->gpus; gpu < node->gpus + node->gpu_count; gpu++) {
        if (gpu->health == HEALTH_INACCESSIBLE)
            context_report(context, open_count ? LEVEL_WARNING : LEVEL_ERROR, remedies[gpu->vendor],
                           "GPU %d is inaccessible: %s", gpu->index, gpu->health_reason);
    }
    struct error err;
    if (!context->instance.system) {
        examine_state_folder(context);
        if (access(context->instance.socket_folder, F_OK) == 0 &&
            instance_make_socket_folder(&context->instance, &err) < 0)
            context_report(context, LEVEL_ERROR, "remove it, or set GPULOT_RUNTIME_DIR", "%s",
                           err.text);
    }
    return "nothing that gpulot needs is closed to you";
}

const char *doctor_cgroups(struct context *context)
{
    if (!context->instance.system)
        return "not used: a private daemon keeps jobs to their cards by variables alone";
    if (!context->status)
        return NULL;
    const json_t *controllers = json_object_get(context->status, "cgroups");
    if (!node_can_hide_cards(context->node)) {
        context_report(context, LEVEL_WARNING,
                       "none is possible; jobs keep to their cards by variables alone",
                       "jobs are not confined to their cards: " NO_DEVICE_NODES);
    } else if (!json_get_bool(controllers, "devices")) {
        context_report(
            context, LEVEL_WARNING,
            "run gpulotd as root where /sys/fs/cgroup is writable; its log has the cause",
            "jobs are not confined to their cards: gpulotd cannot make cgroups");
        return NULL;
    }
    static const char *const limits[][2] = {{"cpu", "--cpus"}, {"memory", "--ram"}};
    for (size_t i = 0; i < ARRAY_LEN(limits); i++) {
        if (!json_get_bool(controllers, limits[i][0]))
            context_report(context, LEVEL_WARNING, "enable that controller, and restart gpulotd",
                           "%s is counted but not enforced: there is no %s cgroup", limits[i][1],
                           limits[i][0]);
    }
    return "jobs are confined to their cards, CPUs and RAM";
}

const char *doctor_logins(struct context *context)
{
    if (!context->instance.system)
        return NULL;
    if (logind_removes_ipc(instance_host_root()))
        context_report(context, LEVEL_WARNING, "as root: " REMOVE_IPC_REMEDY,
                       "logind removes a job's shared memory when its owner logs out (RemoveIPC)");
    bool confined = json_get_bool(json_object_get(context->status, "cgroups"), "logins");
    if (context->status && context->config->confine_logins && !confined)
        context_report(context, LEVEL_WARNING,
                       "it needs systemd and cgroup v2; 'gpulot status' has the cause",
                       "confine_logins is set, and logins can still open the cards");
    return confined ? "logins cannot open the cards" : NULL;
}
