#include "daemon/host/metrics.h"

#include <stdio.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/prometheus.h"
#include "daemon/desk/backlog.h"
#include "daemon/desk/hook.h"
#include "daemon/host/drift.h"
#include "daemon/host/sampler.h"
#include "daemon/host/shares.h"
#include "daemon/member/member.h"
#include "daemon/member/part.h"
#include "daemon/users.h"

#define MIB 1048576.0

/* A family has a sample for each subject, such as a card: its whole number times `scale`. */
struct family {
    const char *name, *help;
    double scale;
};

enum {
    CARD_UTIL,
    CARD_COPY_UTIL,
    CARD_ENCODER_UTIL,
    CARD_DECODER_UTIL,
    CARD_USED,
    CARD_FREE,
    CARD_TOTAL,
    CARD_TEMPERATURE,
    CARD_POWER,
    CARD_POWER_LIMIT,
    CARD_SM_CLOCK,
    CARD_MEMORY_CLOCK,
    CARD_XID,
    CARD_ECC_CORRECTED,
    CARD_ECC_UNCORRECTED,
    CARD_REMAP_PENDING,
    CARD_REMAP_FAILED,
    CARD_HEALTHY,
    CARD_GRANTED,
    CARD_FAMILIES,
};

/* dcgm-exporter's names keep its units. The ECC counts fall at a reset, and go as gauges. */
static const struct family card_families[CARD_FAMILIES] = {
    [CARD_UTIL] = {"DCGM_FI_DEV_GPU_UTIL", "Percent of the time that a kernel ran.", 1},
    [CARD_COPY_UTIL] = {"DCGM_FI_DEV_MEM_COPY_UTIL", "Percent of the time memory was in use.", 1},
    [CARD_ENCODER_UTIL] = {"DCGM_FI_DEV_ENC_UTIL", "The encoder's load, in percent.", 1},
    [CARD_DECODER_UTIL] = {"DCGM_FI_DEV_DEC_UTIL", "The decoder's load, in percent.", 1},
    [CARD_USED] = {"DCGM_FI_DEV_FB_USED", "Memory in use, in MiB.", 1},
    [CARD_FREE] = {"DCGM_FI_DEV_FB_FREE", "The card's size less the memory in use, in MiB.", 1},
    [CARD_TOTAL] = {"DCGM_FI_DEV_FB_TOTAL", "The card's size, in MiB.", 1},
    [CARD_TEMPERATURE] = {"DCGM_FI_DEV_GPU_TEMP", "Temperature, in degrees Celsius.", 1},
    [CARD_POWER] = {"DCGM_FI_DEV_POWER_USAGE", "Power drawn, in watts.", 1e-3},
    [CARD_POWER_LIMIT] = {"DCGM_FI_DEV_ENFORCED_POWER_LIMIT", "The power limit, in watts.", 1e-3},
    [CARD_SM_CLOCK] = {"DCGM_FI_DEV_SM_CLOCK", "The multiprocessors' clock, in MHz.", 1},
    [CARD_MEMORY_CLOCK] = {"DCGM_FI_DEV_MEM_CLOCK", "The memory's clock, in MHz.", 1},
    [CARD_XID] = {"DCGM_FI_DEV_XID_ERRORS", "The number of the last Xid seen.", 1},
    [CARD_ECC_CORRECTED] = {"DCGM_FI_DEV_ECC_SBE_VOL_TOTAL", "Memory errors corrected.", 1},
    [CARD_ECC_UNCORRECTED] = {"DCGM_FI_DEV_ECC_DBE_VOL_TOTAL", "Memory errors not corrected.", 1},
    [CARD_REMAP_PENDING] = {"DCGM_FI_DEV_ROW_REMAP_PENDING", "1 if a remap awaits a reset.", 1},
    [CARD_REMAP_FAILED] = {"DCGM_FI_DEV_ROW_REMAP_FAILURE", "1 if a remap has failed.", 1},
    [CARD_HEALTHY] = {"gpulot_gpu_healthy", "1 if the card is in service.", 1},
    [CARD_GRANTED] = {"gpulot_gpu_granted_ratio", "How much of the card jobs hold.", 1e-3},
};

enum { JOB_MEMORY, JOB_PEAK, JOB_GRANTED, JOB_OVERRUN, JOB_BUSY, JOB_IDLE, JOB_FAMILIES };

static const struct family job_families[JOB_FAMILIES] = {
    [JOB_MEMORY] = {"gpulot_job_memory_bytes", "What the job has on the card.", MIB},
    [JOB_PEAK] = {"gpulot_job_peak_memory_bytes", "The most that it has been seen to have.", MIB},
    [JOB_GRANTED] = {"gpulot_job_granted_memory_bytes", "Its share, or the card's size.", MIB},
    [JOB_OVERRUN] = {"gpulot_job_overrun_bytes", "How far it is over its share.", MIB},
    [JOB_BUSY] = {"gpulot_job_busy_seconds_total", "Its time, weighted by the card's load.", 1e-3},
    [JOB_IDLE] = {"gpulot_job_idle_seconds", "How long it has left the card idle.", 1e-3},
};

struct subject {
    struct text labels;
    int64_t values[CARD_FAMILIES];
};
_Static_assert((int)JOB_FAMILIES <= (int)CARD_FAMILIES, "a subject has room for either kind");

struct subjects {
    struct subject *items;
    size_t count;
};

static void subjects_clear(struct subjects *subjects)
{
    for (size_t i = 0; i < subjects->count; i++)
        text_clear(&subjects->items[i].labels);
    free(subjects->items);
}

static void write_families(struct text *page, const struct family *families, size_t count,
                           const struct subjects *subjects)
{
    for (size_t i = 0; i < count; i++) {
        metric_begin(page, families[i].name, families[i].help);
        for (size_t j = 0; j < subjects->count; j++) {
            const struct subject *subject = &subjects->items[j];
            if (subject->values[i] != UNKNOWN)
                metric_sample(page, families[i].name,
                              (double)subject->values[i] * families[i].scale, &subject->labels);
        }
    }
}

static void label_number(struct text *labels, const char *name, const char *prefix, int number)
{
    char value[32];
    snprintf(value, sizeof value, "%s%d", prefix, number);
    metric_label(labels, name, number == UNKNOWN ? NULL : value);
}

/* A card that several jobs share has one series all the same, so that sums over cards are right. */
static int64_t label_holders(const struct daemon *d, const struct gpu *gpu, struct text *labels)
{
    AUTO_TEXT struct text ids = {0};
    AUTO_STRINGS struct strings users = {0};
    int64_t granted_milli = 0;
    for (size_t i = 0; i < d->queue->running_count; i++) {
        const struct job *job = (const struct job *)d->queue->running[i];
        const struct grant *grant = &job->ticket.grant;
        if (!grant_find(grant, gpu->uuid))
            continue;
        text_separate(&ids, ",");
        text_add(&ids, job_id_label(job->ticket.id).text);
        if (!strings_contain(&users, job->submission->owner->name.text))
            strings_add(&users, job->submission->owner->name.text);
        for (size_t j = 0; j < grant->gpu_count; j++) {
            const struct grant_gpu *part = &grant->gpus[j];
            struct unit unit = unit_find(d->node, part->uuid);
            if (unit.gpu == gpu && unit.slice && gpu->memory_mib > 0)
                granted_milli += grant_card_milli(part) * unit.slice->memory_mib / gpu->memory_mib;
            else if (unit.gpu == gpu)
                granted_milli += grant_card_milli(part);
        }
    }
    AUTO_FREE char *names = strings_join(&users, ",");
    metric_label(labels, "job_id", ids.data);
    metric_label(labels, "user", names);
    return MIN(granted_milli, 1000);
}

static struct subject card_subject(const struct daemon *d, const struct gpu *gpu)
{
    struct text labels = {0};
    label_number(&labels, "gpu", "", gpu->index);
    metric_label(&labels, "UUID", gpu->uuid);
    metric_label(&labels, "pci_bus_id", gpu->pci_bus_id);
    label_number(&labels, "device", "nvidia", gpu->vendor == VENDOR_NVIDIA ? gpu->minor : UNKNOWN);
    metric_label(&labels, "model", gpu->name);
    metric_label(&labels, "hostname", d->node->name);
    int64_t granted_milli = label_holders(d, gpu, &labels);
    struct meters meters = sampler_meters(d->sampler, gpu);
    bool sized = gpu->memory_mib != UNKNOWN && gpu->memory_used_mib != UNKNOWN;
    return (struct subject){
        labels,
        {
            [CARD_UTIL] = meters.gpu_percent,
            [CARD_COPY_UTIL] = meters.memory_percent,
            [CARD_ENCODER_UTIL] = meters.encoder_percent,
            [CARD_DECODER_UTIL] = meters.decoder_percent,
            [CARD_USED] = gpu->memory_used_mib,
            [CARD_FREE] = sized ? MAX(gpu->memory_mib - gpu->memory_used_mib, 0) : UNKNOWN,
            [CARD_TOTAL] = gpu->memory_mib,
            [CARD_TEMPERATURE] = meters.temperature_c,
            [CARD_POWER] = meters.power_mw,
            [CARD_POWER_LIMIT] = meters.power_limit_mw,
            [CARD_SM_CLOCK] = meters.sm_clock_mhz,
            [CARD_MEMORY_CLOCK] = meters.memory_clock_mhz,
            [CARD_XID] = faults_last_xid(&gpu->faults),
            [CARD_ECC_CORRECTED] = gpu->faults.ecc_corrected,
            [CARD_ECC_UNCORRECTED] = gpu->faults.ecc_uncorrected,
            [CARD_REMAP_PENDING] = gpu->faults.remap_pending,
            [CARD_REMAP_FAILED] = gpu->faults.remap_failed,
            [CARD_HEALTHY] = gpu->health == HEALTH_HEALTHY,
            [CARD_GRANTED] = granted_milli,
        },
    };
}

static void write_cards(const struct daemon *d, struct text *page)
{
    AUTO(subjects_clear) struct subjects cards = {0};
    for (size_t i = 0; i < d->node->gpu_count; i++)
        *ARRAY_PUSH(cards.items, cards.count) = card_subject(d, &d->node->gpus[i]);
    write_families(page, card_families, CARD_FAMILIES, &cards);

    /* Without the holders, so that an alert on it does not start afresh with each job. */
    metric_begin(page, "gpulot_gpu_health", "1, with the card's health as a label.");
    for (size_t i = 0; i < d->node->gpu_count; i++) {
        const struct gpu *gpu = &d->node->gpus[i];
        AUTO_TEXT struct text labels = {0};
        label_number(&labels, "gpu", "", gpu->index);
        metric_label(&labels, "UUID", gpu->uuid);
        metric_label(&labels, "hostname", d->node->name);
        metric_label(&labels, "health", health_name(gpu->health));
        metric_sample(page, "gpulot_gpu_health", 1, &labels);
    }
    metric_begin(page, "gpulot_driver_state", "1, with the driver's state as a label.");
    metric_add(page, "gpulot_driver_state", 1, "state", driver_state_name(d->node->driver_state),
               "version", d->node->driver_version, NULL);
}

static int copy_name(const struct job_row *row, void *name, struct error *err)
{
    (void)err;
    *(char **)name = xstrdup(row->submission.name);
    return 0;
}

/* The caller frees it. */
static char *job_name(const struct daemon *d, const struct job *job)
{
    if (job->submission->part)
        return part_name(job->submission->part);
    char *name = NULL;
    struct job_filter filter = job_filter_id(job->ticket.id);
    IGNORE(store_each(d->store, &filter, copy_name, &name, NULL));
    return name;
}

static void add_job_subjects(const struct daemon *d, const struct job *job, struct subjects *parts)
{
    AUTO_FREE char *name = job_name(d, job);
    for (size_t i = 0; i < job->ticket.grant.gpu_count; i++) {
        const struct grant_gpu *part = &job->ticket.grant.gpus[i];
        struct unit unit = unit_find(d->node, part->uuid);
        struct card_use use = footprint_card(&job->run->footprint, i);
        struct text labels = {0};
        metric_label(&labels, "job_id", job_id_label(job->ticket.id).text);
        metric_label(&labels, "job_name", name);
        metric_label(&labels, "user", job->submission->owner->name.text);
        label_number(&labels, "gpu", "", unit.gpu ? unit.gpu->index : UNKNOWN);
        metric_label(&labels, "UUID", part->uuid);
        *ARRAY_PUSH(parts->items, parts->count) = (struct subject){
            labels,
            {
                [JOB_MEMORY] = use.memory_mib,
                [JOB_PEAK] = use.peak_mib,
                [JOB_GRANTED] = part->whole ? unit_size_mib(unit) : part->share_mib,
                [JOB_OVERRUN] = share_overrun_mib(part, use.memory_mib),
                [JOB_BUSY] = use.measured_ms ? use.busy_ms : UNKNOWN,
                [JOB_IDLE] = use.measured_ms || use.idle_ms ? use.idle_ms : UNKNOWN,
            },
        };
    }
}

static void write_jobs(const struct daemon *d, struct text *page)
{
    AUTO(subjects_clear) struct subjects parts = {0};
    for (size_t i = 0; i < d->queue->running_count; i++)
        add_job_subjects(d, (const struct job *)d->queue->running[i], &parts);
    write_families(page, job_families, JOB_FAMILIES, &parts);
}

static void write_drift(struct daemon *d, struct text *page)
{
    AUTO_OCCUPANCY struct occupancy occupancy = occupancy_take(d);
    AUTO_JSON json_t *findings = drift_to_json(d, &occupancy);
    metric_begin(page, "gpulot_drift", "1 for each disagreement between a grant and a card.");
    for (size_t i = 0; i < json_array_size(findings); i++) {
        const json_t *finding = json_array_get(findings, i);
        metric_add(page, "gpulot_drift", 1, "kind", json_get_string(finding, "kind", NULL),
                   "job_id", json_get_string(finding, "job", NULL), "user",
                   json_get_string(finding, "user", NULL), "UUID",
                   json_get_string(finding, "uuid", NULL), NULL);
    }
}

static void write_users(struct daemon *d, struct text *page)
{
    static const struct family families[] = {
        {"gpulot_jobs_running", "Jobs that hold a grant.", 1},
        {"gpulot_gpus_held", "Cards held, with a share counted as its part of one.", 1e-3},
    };
    AUTO(subjects_clear) struct subjects users = {0};
    for (size_t i = 0; i < d->queue->account_count; i++) {
        const struct account *account = d->queue->accounts[i];
        const struct user *user = user_get(d, account->owner);
        struct subject *subject = ARRAY_PUSH(users.items, users.count);
        *subject = (struct subject){.values = {running_jobs(d, user), account->usage.held_milli}};
        metric_label(&subject->labels, "user", user->name.text);
    }
    write_families(page, families, ARRAY_LEN(families), &users);
}

/* A cluster's is known only to the host that schedules, and so is counted once. */
static void write_backlog(struct daemon *d, struct text *page)
{
    const struct member *member = d->member;
    AUTO_JSON json_t *backlog =
        member->cluster_id ? json_incref(member->backlog) : backlog_to_json(d);
    metric_begin(page, "gpulot_cluster_linked", "0 while its cluster cannot be reached.");
    if (member->cluster_id)
        metric_add(page, "gpulot_cluster_linked", member->epoch != 0, NULL);
    if (!backlog)
        return;
    int64_t now_ms = clock_wall_ms();
    int64_t wait_ms = MAX(now_ms - json_get_integer(backlog, "oldest_ms", now_ms), 0);
    metric_single(page, "gpulot_queue_longest_wait_seconds",
                  "The age of the oldest job that waits only for room.", (double)wait_ms / 1e3);
    metric_begin(page, "gpulot_jobs_waiting", "Jobs that are queued or held.");
    const char *user;
    json_t *count;
    json_object_foreach (json_object_get(backlog, "waiting"), user, count)
        metric_add(page, "gpulot_jobs_waiting", json_number_value(count), "user", user, NULL);
}

static void write_queue(const struct daemon *d, struct text *page)
{
    metric_single(page, "gpulot_queue_paused", "1 if a fault keeps every job from starting.",
                  d->start_problem != NULL);
    metric_begin(page, "gpulot_jobs_ended_total", "Jobs that have ended, by their state.");
    for (enum job_state state = JOB_DONE; state < JOB_STATE_COUNT; state++)
        metric_add(page, "gpulot_jobs_ended_total", (double)d->ended_counts[state], "state",
                   job_state_name(state), NULL);
}

static void write_daemon(const struct daemon *d, struct text *page)
{
    struct hook_counts hooks = hooks_counts(d->hooks);
    metric_begin(page, "gpulot_build_info", "1, with the version as a label.");
    metric_add(page, "gpulot_build_info", 1, "version", GPULOT_VERSION, "simulated",
               d->instance.host.machine_file ? "true" : "false", NULL);
    metric_single(page, "gpulot_settings_valid", "0 if gpulot.yaml has an error.",
                  d->config_problem == NULL);
    metric_single(page, "gpulot_hook_runs_total", "Events that the hook was started for.",
                  (double)hooks.run);
    metric_single(page, "gpulot_hook_failures_total", "Runs that failed or timed out.",
                  (double)hooks.failed);
    metric_single(page, "gpulot_hook_drops_total", "Events dropped because it was too far behind.",
                  (double)hooks.dropped);
}

void metrics_write(struct daemon *d, struct text *page)
{
    write_daemon(d, page);
    write_queue(d, page);
    write_backlog(d, page);
    write_users(d, page);
    if (!d->node)
        return;
    write_cards(d, page);
    write_jobs(d, page);
    write_drift(d, page);
}
