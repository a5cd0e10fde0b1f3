/* The check for other managers that allocate the same cards. */
#include <dirent.h>

#include "base/alloc.h"
#include "base/text.h"
#include "claim/claim.h"
#include "doctor/checks.h"
#include "probe/sysfs.h"
#include "state/state.h"

/* As much of a program's name as the kernel keeps. */
#define COMM_LENGTH 15

/* The system's status files are closed to users. */
static bool may_have_jobs(const struct instance *instance)
{
    AUTO_FREE char *path = xasprintf("%s/" STATUS_FOLDER, instance->state_folder);
    DIR *folder = opendir(path);
    bool any = instance->system && !folder;
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        any = any || *entry->d_name != '.';
    if (folder)
        closedir(folder);
    return any;
}

static void examine_claim(struct context *context, const struct claims *claims,
                          const struct gpu *gpu)
{
    /* Prefer the daemon's report: to a user, the system daemon's own claims look foreign. */
    const json_t *judged = context_daemon_card(context, gpu);
    struct error rival = {0};
    if (judged)
        JSON_COPY_BYTES(rival.text, judged, "claim");
    else if (*gpu->uuid)
        IGNORE(claim_check(claims, gpu->uuid, &rival));
    uid_t own = context->instance.system ? 0 : geteuid();
    if (*rival.text && !context->daemon && may_have_jobs(&context->instance) &&
        claim_is_daemons(claims, gpu->uuid, own))
        context_report(context, LEVEL_OK, NULL, "GPU %d is held by a job that %s gpulotd started",
                       gpu->index, own == geteuid() ? "your" : "root's");
    else if (*rival.text)
        context_report(
            context, LEVEL_WARNING,
            "jobs here wait until that manager lets it go; to share a host's cards for good, "
            "use one 'gpulotd --system', or have the plugin ignore some",
            "GPU %d is %s", gpu->index, rival.text);
}

/* These programs ignore claims. We cannot tell whether they are configured to offer cards. */
static void examine_processes(struct context *context)
{
    static const char *const programs[] = {
        "nvidia-device-plugin",
        "k8s-device-plugin",
        "volcano-vgpu-device-plugin",
        "gpu-kubelet-plugin",
        "nomad-device-nvidia",
        "slurmd",
        "pbs_mom",
    };
    AUTO_NUMBERS struct numbers pids = sysfs_list_numbers("/proc");
    for (size_t i = 0; i < pids.count; i++) {
        AUTO_FREE char *name = xasprintf("%d/comm", (int)pids.items[i]);
        AUTO_FREE char *comm = sysfs_text("/proc", name);
        for (size_t j = 0; comm && j < ARRAY_LEN(programs); j++) {
            if (strncmp(comm, programs[j], COMM_LENGTH) == 0)
                context_report(
                    context, LEVEL_WARNING,
                    "stop it or take these cards from it, use gpulot only inside its jobs, or "
                    "'gpulot drain' the cards that it offers",
                    "%s (pid %d) may hand out the same cards, and heeds no claim of gpulot's",
                    programs[j], (int)pids.items[i]);
        }
    }
}

const char *doctor_managers(struct context *context)
{
    const struct instance *instance = &context->instance;
    struct error err;
    struct claims *claims =
        claims_open(&instance->host, MANAGER_DAEMON, instance->state_folder, &err);
    if (!claims)
        context_report(context, LEVEL_ERROR,
                       "set GPULOT_CLAIMS, for everyone, to a folder that all may write to", "%s",
                       err.text);
    for (size_t i = 0; claims && i < context->node->gpu_count; i++)
        examine_claim(context, claims, &context->node->gpus[i]);
    claims_free(claims);
    /* Inside another manager's job, that manager has granted us the cards. */
    if (!context->node->simulated && !*instance->allocation)
        examine_processes(context);
    return "no other manager is seen to offer these cards";
}
