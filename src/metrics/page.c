#include "metrics/page.h"

#include <stdio.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/prometheus.h"
#include "inventory/unit.h"
#include "manager/backlog.h"
#include "manager/users.h"
#include "node/drift.h"
#include "node/node_job.h"
#include "node/occupancy.h"
#include "node/sampler.h"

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
static int64_t label_holders(const struct local_node *n, const struct gpu *gpu, struct text *labels)
{
    AUTO_TEXT struct text ids = {0};
    AUTO_STRINGS struct strings users = {0};
    int64_t granted_milli = 0;
    NODE_EACH_OUTER_JOB (job, n) {
        const struct grant *grant = &job->record.grant;
        if (!grant_find(grant, gpu->uuid))
            continue;
        text_separate(&ids, ",");
        text_add(&ids, job_id_label(job->id).text);
        if (!strings_contain(&users, node_user_name(n, job->owner).text))
            strings_add(&users, node_user_name(n, job->owner).text);
        for (size_t j = 0; j < grant->gpu_count; j++) {
            const struct grant_gpu *card = &grant->gpus[j];
            struct gpu_unit unit = gpu_unit_find(n->inventory, card->uuid);
            if (unit.gpu == gpu && unit.slice && gpu->memory_mib > 0)
                granted_milli += grant_card_milli(card) * unit.slice->memory_mib / gpu->memory_mib;
            else if (unit.gpu == gpu)
                granted_milli += grant_card_milli(card);
        }
    }
    AUTO_FREE char *names = strings_join(&users, ",");
    metric_label(labels, "job_id", ids.data);
    metric_label(labels, "user", names);
    return MIN(granted_milli, 1000);
}

static struct subject card_subject(const struct local_node *n, const struct gpu *gpu)
{
    struct text labels = {0};
    label_number(&labels, "gpu", "", gpu->index);
    metric_label(&labels, "UUID", gpu->uuid);
    metric_label(&labels, "pci_bus_id", gpu->pci_bus_id);
    label_number(&labels, "device", "nvidia", gpu->vendor == VENDOR_NVIDIA ? gpu->minor : UNKNOWN);
    metric_label(&labels, "model", gpu->name);
    metric_label(&labels, "hostname", n->inventory->name);
    int64_t granted_milli = label_holders(n, gpu, &labels);
    struct meters meters = sampler_meters(n->sampler, gpu);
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

static void write_cards(const struct local_node *n, struct text *page)
{
    AUTO(subjects_clear) struct subjects cards = {0};
    for (size_t i = 0; i < n->inventory->gpu_count; i++)
        *ARRAY_PUSH(cards.items, cards.count) = card_subject(n, &n->inventory->gpus[i]);
    write_families(page, card_families, CARD_FAMILIES, &cards);

    /* Without the holders, so that an alert on it does not start afresh with each job. */
    metric_begin(page, "gpulot_gpu_health", "1, with the card's health as a label.");
    for (size_t i = 0; i < n->inventory->gpu_count; i++) {
        const struct gpu *gpu = &n->inventory->gpus[i];
        AUTO_TEXT struct text labels = {0};
        label_number(&labels, "gpu", "", gpu->index);
        metric_label(&labels, "UUID", gpu->uuid);
        metric_label(&labels, "hostname", n->inventory->name);
        metric_label(&labels, "health", health_name(gpu->health));
        metric_sample(page, "gpulot_gpu_health", 1, &labels);
    }
    metric_begin(page, "gpulot_driver_state", "1, with the driver's state as a label.");
    metric_add(page, "gpulot_driver_state", 1, "state",
               driver_state_name(n->inventory->driver_state), "version",
               n->inventory->driver_version, NULL);
}

static void add_job_subjects(const struct local_node *n, const struct node_job *job,
                             struct subjects *subjects)
{
    for (size_t i = 0; i < job->record.grant.gpu_count; i++) {
        const struct grant_gpu *card = &job->record.grant.gpus[i];
        struct gpu_unit unit = gpu_unit_find(n->inventory, card->uuid);
        struct card_use use = job_usage_card(&job->record.usage, i);
        struct text labels = {0};
        metric_label(&labels, "job_id", job_id_label(job->id).text);
        metric_label(&labels, "job_name", job->job_name);
        metric_label(&labels, "user", node_user_name(n, job->owner).text);
        label_number(&labels, "gpu", "", unit.gpu ? unit.gpu->index : UNKNOWN);
        metric_label(&labels, "UUID", card->uuid);
        *ARRAY_PUSH(subjects->items, subjects->count) = (struct subject){
            labels,
            {
                [JOB_MEMORY] = use.memory_mib,
                [JOB_PEAK] = use.peak_mib,
                [JOB_GRANTED] = card->whole ? gpu_unit_size_mib(unit) : card->share_mib,
                [JOB_OVERRUN] = share_overrun_mib(card, use.memory_mib),
                [JOB_BUSY] = use.measured_ms ? use.busy_ms : UNKNOWN,
                [JOB_IDLE] = use.measured_ms || use.idle_ms ? use.idle_ms : UNKNOWN,
            },
        };
    }
}

static void write_jobs(const struct local_node *n, struct text *page)
{
    AUTO(subjects_clear) struct subjects subjects = {0};
    NODE_EACH_OUTER_JOB (job, n)
        add_job_subjects(n, job, &subjects);
    write_families(page, job_families, JOB_FAMILIES, &subjects);
}

static void write_drift(struct local_node *n, struct text *page)
{
    AUTO_OCCUPANCY struct occupancy occupancy = occupancy_take(n);
    AUTO_JSON json_t *findings = drift_to_json(n, &occupancy);
    metric_begin(page, "gpulot_drift", "1 for each disagreement between a grant and a card.");
    for (size_t i = 0; i < json_array_size(findings); i++) {
        const json_t *finding = json_array_get(findings, i);
        metric_add(page, "gpulot_drift", 1, "kind", json_get_string(finding, "kind", NULL),
                   "job_id", json_get_string(finding, "job", NULL), "user",
                   json_get_string(finding, "user", NULL), "UUID",
                   json_get_string(finding, "uuid", NULL), NULL);
    }
}

static void write_users(struct local_node *n, struct text *page)
{
    static const struct family families[] = {
        {"gpulot_jobs_running", "Jobs that hold a grant.", 1},
        {"gpulot_gpus_held", "Cards held, with a share counted as its part of one.", 1e-3},
    };
    AUTO(subjects_clear) struct subjects users = {0};
    for (size_t i = 0; i < n->manager->user_count; i++) {
        uid_t uid = n->manager->user_list[i]->uid;
        struct subject *subject = ARRAY_PUSH(users.items, users.count);
        metric_label(&subject->labels, "user", node_user_name(n, uid).text);
        const struct node_job *job;
        TAILQ_FOREACH (job, &n->jobs, link) {
            subject->values[0] += job->owner == uid;
            if (job->owner == uid && !job->parent)
                subject->values[1] += grant_gpu_milli(&job->record.grant);
        }
    }
    write_families(page, families, ARRAY_LEN(families), &users);
}

static void write_backlog(const struct backlog *backlog, struct text *page)
{
    int64_t wait_ms =
        backlog->oldest_ms == UNKNOWN ? 0 : MAX(clock_wall_ms() - backlog->oldest_ms, 0);
    metric_single(page, "gpulot_queue_longest_wait_seconds",
                  "The age of the oldest job that waits only for room.", (double)wait_ms / 1e3);
    metric_begin(page, "gpulot_jobs_waiting", "Jobs that are queued or held.");
    for (size_t i = 0; i < backlog->user_count; i++)
        metric_add(page, "gpulot_jobs_waiting", (double)backlog->users[i].waiting, "user",
                   backlog->users[i].user.text, NULL);
}

static void write_queue(const struct agent *agent, struct text *page)
{
    struct manager *m = agent->node->manager;
    metric_single(page, "gpulot_queue_paused", "1 if a fault keeps every job from starting.",
                  m->start_problem != NULL);
    metric_begin(page, "gpulot_jobs_ended_total", "Jobs that have ended, by their state.");
    for (enum job_state state = JOB_DONE; state < JOB_STATE_COUNT; state++)
        metric_add(page, "gpulot_jobs_ended_total",
                   (double)(m->ended_counts[state] + agent->ended_counts[state]), "state",
                   job_state_name(state), NULL);

    metric_begin(page, "gpulot_cluster_linked", "0 while its cluster cannot be reached.");
    if (agent->cluster_id)
        metric_add(page, "gpulot_cluster_linked", agent->epoch != 0, NULL);
    /* A cluster's backlog is known only on the controller's host, and so is counted once. */
    struct backlog *own = agent->cluster_id ? NULL : backlog_measure(m);
    if (own || agent->backlog)
        write_backlog(own ? own : agent->backlog, page);
    backlog_free(own);
}

static void write_daemon(const struct local_node *n, const struct hook *hook, struct text *page)
{
    struct hook_counts counts = hook_counts(hook);
    metric_begin(page, "gpulot_build_info", "1, with the version as a label.");
    metric_add(page, "gpulot_build_info", 1, "version", GPULOT_VERSION, "simulated",
               n->instance->host.machine_file ? "true" : "false", NULL);
    metric_single(page, "gpulot_settings_valid", "0 if gpulot.yaml has an error.",
                  n->manager->config_problem == NULL);
    metric_single(page, "gpulot_hook_runs_total", "Events that the hook was started for.",
                  (double)counts.run);
    metric_single(page, "gpulot_hook_failures_total", "Runs that failed or timed out.",
                  (double)counts.failed);
    metric_single(page, "gpulot_hook_drops_total", "Events dropped because it was too far behind.",
                  (double)counts.dropped);
}

void metrics_write(const struct agent *agent, const struct hook *hook, struct text *page)
{
    struct local_node *n = agent->node;
    write_daemon(n, hook, page);
    write_queue(agent, page);
    write_users(n, page);
    if (!n->inventory)
        return;
    write_cards(n, page);
    write_jobs(n, page);
    write_drift(n, page);
}
