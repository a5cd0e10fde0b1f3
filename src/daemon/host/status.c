#include "daemon/host/status.h"

#include "daemon/desk/overview.h"
#include "daemon/host/care.h"
#include "daemon/host/drift.h"
#include "daemon/host/exporter.h"
#include "daemon/host/outsiders.h"
#include "daemon/host/run.h"
#include "daemon/host/sampler.h"
#include "daemon/users.h"
#include "inventory/labels.h"
#include "inventory/node_json.h"

int op_gpus(struct call *call, struct error *err)
{
    (void)err;
    return json_object_update_new(call->reply.body, node_to_json(call->daemon->node));
}

int op_labels(struct call *call, struct error *err)
{
    const struct node *node = call->daemon->node;
    enum mig_strategy strategy;
    if (mig_strategy_parse(json_get_string(call->request.body, "mig_strategy", "none"), &strategy,
                           err) < 0)
        return -1;
    if (node->driver_state != DRIVER_OK && node->driver_state != DRIVER_ABSENT)
        return error_set(err, ERROR_SYSTEM, "%s", node->driver_problem);
    if (node->driver_state == DRIVER_ABSENT)
        call_notice(call, "%s", node->driver_problem);
    AUTO_STRINGS struct strings lines = {0};
    labels_make(node, strategy, &lines);
    return json_object_set_new(call->reply.body, "lines", json_from_strings(&lines));
}

json_t *status_holders(const struct queue *queue, const char *host, const struct gpu *gpu)
{
    json_t *holders = json_array();
    for (size_t i = 0; i < queue->running_count; i++) {
        const struct job *job = (const struct job *)queue->running[i];
        const struct grant *grant = &job->ticket.grant;
        for (const struct grant_gpu *part = grant->gpus; part < grant->gpus + grant->gpu_count;
             part++) {
            if (string_equal(part->card_uuid, gpu->uuid) &&
                string_equal(grant->tasks[part->task].host, host))
                json_array_append_new(
                    holders, json_pack("{ss so so so}", "id", job_id_label(job->ticket.id).text,
                                       "user", json_from_bytes(job->submission->owner->name.text),
                                       "uuid", json_from_bytes(part->uuid), "share_mib",
                                       json_known(part->whole ? UNKNOWN : part->share_mib)));
        }
    }
    return holders;
}

static void add_use(struct daemon *d, const struct gpu *gpu, json_t *card)
{
    struct error claim = {0};
    if (*gpu->uuid && !runs_hold_card(d, gpu->uuid))
        IGNORE(claim_check(d->claims, gpu->uuid, &claim));
    struct outside_use outside = outsiders_on(d, gpu, NULL);
    json_object_update_new(
        card, json_pack("{so so so}", "jobs", status_holders(d->queue, d->node->name, gpu), "claim",
                        json_nonempty(claim.text), "outsiders", json_nonempty(outside.blocker)));
}

static void add_drift(struct daemon *d, json_t *reply)
{
    AUTO_OCCUPANCY struct occupancy occupancy = occupancy_take(d);
    sampler_glance(d, &occupancy);
    json_object_set_new(reply, "drift", drift_to_json(d, &occupancy));
}

void status_describe_host(struct call *call)
{
    struct daemon *d = call->daemon;
    json_t *reply = call->reply.body;
    json_object_update_new(reply, node_to_json(d->node));
    add_drift(d, reply);
    for (size_t i = 0; i < d->node->gpu_count; i++)
        add_use(d, &d->node->gpus[i], json_array_get(json_object_get(reply, "gpus"), i));

    json_object_set_new(reply, "cgroups",
                        json_pack("{sb sb sb}", "devices", d->cgroups != NULL, "cpu",
                                  d->cgroups && cgroups_limit_cpus(d->cgroups), "memory",
                                  d->cgroups && cgroups_limit_ram(d->cgroups)));
    json_object_set_new(reply, "drain_reason", json_nonempty(care_node_drain(d)));
    if (care_node_drain(d))
        call_notice(call, "%s is drained: %s; 'gpulot resume' puts it back", d->node->name,
                    care_node_drain(d));
    if (d->config_problem)
        call_notice(call, "no new job is accepted: %s", d->config_problem);
    if (d->start_problem)
        call_notice(call, "no job can be started: %s", d->start_problem);
    if (exporter_problem(d->exporter))
        call_notice(call, "no metrics are served: %s", exporter_problem(d->exporter));
    if (d->instance.system && !d->cgroups)
        call_notice(call, "jobs are not confined to their cards: gpulotd cannot make cgroups here");
}

int op_status(struct call *call, struct error *err)
{
    if (op_overview(call, err) < 0)
        return -1;
    status_describe_host(call);
    return 0;
}
