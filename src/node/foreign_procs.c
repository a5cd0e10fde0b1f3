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
        "kwin_x11", "kwin_wayland", "sway",     "cosmic-comp", "nvidia-cuda-mps-server"};
    return string_index(names, ARRAY_LEN(names), process->name) >= 0 ||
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

/* What our own jobs have declared, some of which the driver may be unable to put a pid to. */
static int64_t granted_mib(const struct local_node *n, const char *uuid, int64_t size_mib)
{
    int64_t total_mib = 0;
    NODE_EACH_OUTER_JOB (job, n) {
        const struct grant_gpu *card = grant_find(&job->record.grant, uuid);
        total_mib += !card ? 0 : card->whole ? size_mib : MAX(card->share_mib, 0);
    }
    return total_mib;
}

struct foreign_use foreign_procs_on(struct local_node *n, const struct gpu *gpu,
                                    const struct mig_slice *slice)
{
    int64_t size_mib = slice ? slice->memory_mib : gpu->memory_mib;
    int64_t own_mib = 0, desktop_mib = 0, work_mib = 0;
    size_t workers = 0;
    const struct gpu_process *largest_desktop = NULL;
    AUTO_TEXT struct text blocker = {0};
    for (size_t i = 0; i < gpu->process_count; i++) {
        const struct gpu_process *process = &gpu->processes[i];
        int64_t memory_mib = MAX(process->memory_mib, 0);
        if (slice && process->gpu_instance != slice->gpu_instance)
            continue;
        if (is_own(n, process->pid, gpu, slice)) {
            own_mib += memory_mib;
        } else if (process_is_desktop(process)) {
            desktop_mib += memory_mib;
            if (!largest_desktop || memory_mib > largest_desktop->memory_mib)
                largest_desktop = process;
        } else {
            work_mib += memory_mib;
            if (workers++ < NAMED_MOST)
                describe(n, process, &blocker);
        }
    }
    if (workers > NAMED_MOST)
        text_addf(&blocker, " and %zu more", workers - NAMED_MOST);
    /* Half a card is more than a desktop takes, whatever kind of context holds it. */
    if (!workers && largest_desktop && size_mib != UNKNOWN && desktop_mib > size_mib / 2)
        describe(n, largest_desktop, &blocker);

    /* Processes of other containers are not listed, but their memory shows. */
    int64_t used_mib = slice ? slice->memory_used_mib : gpu->memory_used_mib;
    int64_t ours_mib = MAX(own_mib, granted_mib(n, slice ? slice->uuid : gpu->uuid, size_mib));
    int64_t unlisted_mib = used_mib - work_mib - desktop_mib - ours_mib;
    if (unlisted_mib <= DRIVER_SLACK_MIB || gpu->unified_memory)
        unlisted_mib = 0;
    else if (!blocker.length)
        text_addf(&blocker, "processes that cannot be seen from here (%" PRId64 " MiB)",
                  unlisted_mib);

    bool desktop_is_small = desktop_mib * 100 <= size_mib * DESKTOP_FREE_PERCENT;
    struct foreign_use use = {.memory_mib =
                                  work_mib + unlisted_mib + (desktop_is_small ? 0 : desktop_mib)};
    STRING_COPY(use.blocker, text_get(&blocker));
    return use;
}
