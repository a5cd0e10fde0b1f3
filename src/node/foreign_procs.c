#include "node/foreign_procs.h"

#include <inttypes.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "node/node_job.h"

/* A desktop's few MiB are not held against shares, so that two halves still fit a card. */
#define DESKTOP_FREE_PERCENT 1
/* A browser or compositor may hold a small compute context beside its graphics one. */
#define DESKTOP_COMPUTE_MIB 512
/* A scan can be a moment older than the end of a job whose processes it lists. */
#define JUST_ENDED_MS 1000
#define NAMED_MOST 3

/* Pids on the cards that were lately seen to be our jobs'. */
struct foreign_procs {
    struct own_pid {
        int pid;
        uint64_t unit; /* a hash of its UUID */
        int64_t seen_ms;
    } * own;
    size_t own_count;
};

struct foreign_procs *foreign_procs_new(void)
{
    return xcalloc(1, sizeof(struct foreign_procs));
}

void foreign_procs_free(struct foreign_procs *foreign)
{
    if (foreign)
        free(foreign->own);
    free(foreign);
}

/* Whether the process is of a job that was given this card, or a slice with this one's memory. */
static bool belongs(const struct local_node *n, int pid, const struct gpu *gpu,
                    const struct mig_slice *slice)
{
    const struct node_job *job = node_job_outermost(node_job_of_pid(n, pid));
    for (size_t i = 0; job && slice && i < gpu->slice_count; i++) {
        if (gpu->slices[i].gpu_instance == slice->gpu_instance &&
            grant_find(&job->record.grant, gpu->slices[i].uuid))
            return true;
    }
    return job && !slice && grant_find(&job->record.grant, gpu->uuid);
}

/* On a card that it was not given, a job's process counts as foreign. */
static bool is_own(struct local_node *n, int pid, const struct gpu *gpu,
                   const struct mig_slice *slice)
{
    struct foreign_procs *foreign = n->foreign;
    const char *uuid = slice ? slice->uuid : gpu->uuid;
    uint64_t unit = bytes_hash(uuid, strlen(uuid));
    int64_t now_ms = clock_steady_ms();
    bool found = belongs(n, pid, gpu, slice);
    for (size_t i = foreign->own_count; i-- > 0;) {
        struct own_pid *own = &foreign->own[i];
        if (now_ms - own->seen_ms > JUST_ENDED_MS) {
            *own = foreign->own[--foreign->own_count];
        } else if (own->pid == pid && own->unit == unit) {
            own->seen_ms = found ? now_ms : own->seen_ms;
            return true;
        }
    }
    if (found)
        *ARRAY_PUSH(foreign->own, foreign->own_count) = (struct own_pid){pid, unit, now_ms};
    return found;
}

bool process_is_desktop(const struct gpu_process *process)
{
    static const char *const names[] = {
        "X",        "Xorg",         "Xwayland", "gnome-shell", "gnome-remote-desktop-daemon",
        "kwin_x11", "kwin_wayland", "sway",     "cosmic-comp"};
    return string_index(names, ARRAY_LEN(names), process->name) >= 0 ||
           string_starts(process->name, MPS_PROGRAM_PREFIX) ||
           (process->draws && (!process->computes || process->memory_mib < DESKTOP_COMPUTE_MIB));
}

static void describe(const struct local_node *n, const struct gpu_process *process,
                     struct text *text)
{
    text_separate(text, ", ");
    text_addf(text, "pid %d (%s", process->pid, *process->name ? process->name : "unnamed");
    if (process->memory_mib != UNKNOWN)
        text_addf(text, ", %" PRId64 " MiB", process->memory_mib);
    /* A machine file's pid may be some other process's here. */
    struct process found = process_identify(process->pid);
    int64_t owner = found.pid && !n->inventory->simulated ? process_owner(found.pid) : UNKNOWN;
    if (owner != UNKNOWN)
        text_addf(text, ", user %s", node_user_name(n, (uid_t)owner).text);
    if (found.pid)
        text_addf(text, ", for %s", age_label(ticks_age_s(found.start_ticks)).text);
    text_add(text, ")");
}

/* The jobs that have been launched on a card or a slice. */
struct tenants {
    int64_t granted_mib;
    int64_t first_launch_scan; /* INT64_MAX if there is none */
};

static struct tenants tenants_of(const struct local_node *n, const char *uuid, int64_t size_mib)
{
    struct tenants tenants = {0, INT64_MAX};
    NODE_EACH_OUTER_JOB (job, n) {
        const struct grant_gpu *card = grant_find(&job->record.grant, uuid);
        if (!card || job->phase == PHASE_STARTING || job->obstacle)
            continue;
        tenants.granted_mib += card->whole ? size_mib : MAX(card->share_mib, 0);
        tenants.first_launch_scan = MIN(tenants.first_launch_scan, job->launched_after_scan);
    }
    return tenants;
}

/* The listed processes, by whose they are. */
struct census {
    int64_t own_mib, desktop_mib, work_mib;
    int64_t presumed_mib; /* of those that may be our jobs' */
    size_t workers;
    int64_t newest_scan;
    const struct gpu_process *largest_desktop;
    struct text names;
};

static bool is_on(const struct gpu_process *process, const struct mig_slice *slice)
{
    return !slice || process->gpu_instance == slice->gpu_instance;
}

/* In a container some drivers give the host's pids, and then none of our own is ever among them. A
 * process that cannot be found here, and that came after a job was launched, may then be that
 * job's. Its memory is foreign only as far as it exceeds what was granted. */
static struct census take_census(struct local_node *n, const struct gpu *gpu,
                                 const struct mig_slice *slice, int64_t first_launch_scan)
{
    struct census census = {0};
    AUTO_FREE bool *own = xcalloc(gpu->process_count, sizeof *own);
    bool pids_are_ours = false;
    for (size_t i = 0; i < gpu->process_count; i++) {
        own[i] = is_on(&gpu->processes[i], slice) && is_own(n, gpu->processes[i].pid, gpu, slice);
        pids_are_ours |= own[i];
    }
    for (size_t i = 0; i < gpu->process_count; i++) {
        const struct gpu_process *process = &gpu->processes[i];
        int64_t memory_mib = MAX(process->memory_mib, 0);
        if (!is_on(process, slice))
            continue;
        if (own[i]) {
            census.own_mib += memory_mib;
        } else if (process_is_desktop(process)) {
            census.desktop_mib += memory_mib;
            if (!census.largest_desktop || memory_mib > census.largest_desktop->memory_mib)
                census.largest_desktop = process;
        } else if (!pids_are_ours && process->first_scan > first_launch_scan &&
                   !process_identify(process->pid).pid) {
            census.presumed_mib += memory_mib;
        } else {
            census.work_mib += memory_mib;
            census.newest_scan = MAX(census.newest_scan, process->first_scan);
            if (census.workers++ < NAMED_MOST)
                describe(n, process, &census.names);
        }
    }
    if (census.workers > NAMED_MOST)
        text_addf(&census.names, " and %zu more", census.workers - NAMED_MOST);
    return census;
}

struct foreign_use foreign_procs_on(struct local_node *n, const struct gpu *gpu,
                                    const struct mig_slice *slice)
{
    int64_t size_mib = slice ? slice->memory_mib : gpu->memory_mib;
    struct tenants tenants = tenants_of(n, slice ? slice->uuid : gpu->uuid, size_mib);
    struct census census = take_census(n, gpu, slice, tenants.first_launch_scan);
    AUTO_TEXT struct text blocker = census.names;
    /* Half a card is more than a desktop takes, whatever kind of context holds it. */
    if (!census.workers && census.largest_desktop && size_mib != UNKNOWN &&
        census.desktop_mib > size_mib / 2)
        describe(n, census.largest_desktop, &blocker);

    bool desktop_is_small = census.desktop_mib * 100 <= size_mib * DESKTOP_FREE_PERCENT;
    int64_t overrun_mib = MAX(census.presumed_mib - tenants.granted_mib, 0);
    struct foreign_use use = {
        .memory_mib = census.work_mib + overrun_mib + (desktop_is_small ? 0 : census.desktop_mib),
        .newest_scan = census.newest_scan,
    };

    int64_t used_mib = gpu->unified_memory ? 0
                       : slice             ? slice->memory_used_mib
                                           : gpu->memory_used_mib;
    int64_t ours_mib = MAX(census.own_mib + census.presumed_mib, tenants.granted_mib);
    use.unaccounted_mib = MAX(used_mib - census.work_mib - census.desktop_mib - ours_mib, 0);
    struct unaccounted_rule rule =
        unaccounted_rule(n->inventory, gpu, slice, n->config->foreign_ignore_mib);
    bool blocks = use.unaccounted_mib > rule.ignored_mib;
    if (blocks || (use.unaccounted_mib > DRIVER_SLACK_MIB && !rule.reclaimable))
        use.memory_mib += use.unaccounted_mib;
    if (blocks && !blocker.length)
        text_addf(&blocker,
                  "processes that cannot be seen from here (%" PRId64
                  " MiB, more than foreign.ignore_mib)",
                  use.unaccounted_mib);
    STRING_COPY(use.blocker, text_get(&blocker));
    return use;
}
