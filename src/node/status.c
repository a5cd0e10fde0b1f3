#include "node/status.h"

#include "claim/claim.h"
#include "inventory/labels.h"
#include "inventory/node_json.h"
#include "job/holders.h"
#include "node/drift.h"
#include "node/foreign_procs.h"
#include "node/health.h"
#include "node/logins.h"
#include "node/node_job.h"
#include "node/occupancy.h"
#include "node/sampler.h"
#include "node/scan.h"

#define SAMPLE_AGE_MS 800

int handle_gpus(struct local_node *n, struct rpc *rpc, struct error *err)
{
    (void)err;
    return json_object_update_new(rpc->reply.body, node_to_json(n->inventory));
}

int handle_labels(struct local_node *n, struct rpc *rpc, struct error *err)
{
    const struct node *node = n->inventory;
    enum mig_strategy strategy;
    if (mig_strategy_parse(json_get_string(rpc->request.body, "mig_strategy", "none"), &strategy,
                           err) < 0)
        return -1;
    if (node->driver_state != DRIVER_OK && node->driver_state != DRIVER_ABSENT &&
        node->driver_state != DRIVER_RELEASED)
        return error_set(err, ERROR_SYSTEM, "%s", node->driver_problem);
    if (node->driver_state == DRIVER_ABSENT)
        rpc_notice(rpc, "%s", node->driver_problem);
    AUTO_STRINGS struct strings lines = {0};
    labels_make(node, strategy, &lines);
    return json_object_set_new(rpc->reply.body, "lines", json_from_strings(&lines));
}

/* The manager's reply says which job or reservation each card and slice is kept for. */
static void add_bookings(const json_t *reply, json_t *unit)
{
    const char *uuid = json_get_string(unit, "uuid", "");
    const json_t *booked = json_object_get(reply, "booked");
    json_t *job = json_object_get(json_object_get(reply, "reserved"), uuid);
    json_t *maintenance = json_object_get(booked, json_get_string(reply, "host", ""));
    json_object_update_new(unit,
                           json_pack("{sO? sO?}", "reserved_for", job, "reservation",
                                     maintenance ? maintenance : json_object_get(booked, uuid)));
    const json_t *slices = json_object_get(unit, "mig");
    for (size_t i = 0; i < json_array_size(slices); i++)
        add_bookings(reply, json_array_get(slices, i));
}

static void add_use(struct local_node *n, const json_t *reply)
{
    const json_t *cards = json_object_get(reply, "gpus");
    AUTO_HOLDERS struct holders holders = {0};
    node_jobs_list_holders(n, &holders);
    for (size_t i = 0; i < n->inventory->gpu_count; i++) {
        const struct gpu *gpu = &n->inventory->gpus[i];
        struct error claim = {0};
        if (*gpu->uuid && !node_jobs_hold_card(n, gpu->uuid))
            IGNORE(claim_check(n->claims, gpu->uuid, &claim));
        add_bookings(reply, json_array_get(cards, i));
        struct foreign_use foreign = foreign_procs_on(n, gpu, NULL);
        json_object_update_new(
            json_array_get(cards, i),
            json_pack("{sI so so so}", "unaccounted_mib", (json_int_t)foreign.unaccounted_mib,
                      "jobs", holders_to_json(&holders, n->inventory->name, gpu), "claim",
                      json_nonempty(claim.text), "outsiders", json_nonempty(foreign.blocker)));
    }
}

void status_describe_host(struct local_node *n, struct rpc *rpc)
{
    json_t *reply = rpc->reply.body;
    const char *drain = node_health_node_drain(n);
    AUTO_OCCUPANCY struct occupancy occupancy = occupancy_take(n);
    sampler_raise_peaks(n, &occupancy);
    json_object_update_new(reply, node_to_json(n->inventory));
    json_object_set_new(reply, "drift", drift_to_json(n, &occupancy));
    add_use(n, reply);
    json_object_del(reply, "reserved");
    json_object_del(reply, "booked");
    json_object_set_new(reply, "cgroups",
                        json_pack("{sb sb sb sb}", "logins", logins_are_confined(n->logins),
                                  "devices", n->cgroups && node_can_hide_cards(n->inventory), "cpu",
                                  n->cgroups && cgroups_limit_cpus(n->cgroups), "memory",
                                  n->cgroups && cgroups_limit_ram(n->cgroups)));
    json_object_set_new(reply, "drain_reason", json_nonempty(drain));

    if (drain)
        rpc_notice(rpc, "%s is drained: %s; 'gpulot resume' puts it back", n->inventory->name,
                   drain);
    if (n->manager->config_problem)
        rpc_notice(rpc, "no new job is accepted: %s", n->manager->config_problem);
    if (n->manager->start_problem)
        rpc_notice(rpc, "no job can be started: %s", n->manager->start_problem);
    if (n->config->limits.general.ram_mib != UNKNOWN &&
        !(n->cgroups && cgroups_limit_ram(n->cgroups)))
        rpc_notice(rpc, "limits.ram bounds what jobs ask for, but not what they use: this host has "
                        "no memory cgroup");
    if (logins_problem(n->logins))
        rpc_notice(rpc, "confine_logins has no effect: %s", logins_problem(n->logins));
    if (n->instance->system && !n->cgroups)
        rpc_notice(rpc, "jobs are not confined to their cards: gpulotd cannot make cgroups here");
    else if (n->instance->system && !node_can_hide_cards(n->inventory))
        rpc_notice(rpc, "jobs are not confined to their cards: " NO_DEVICE_NODES);
}

bool status_has_sample(struct local_node *n, struct rpc *rpc)
{
    /* The cursor is the scan that is awaited. However long that takes, its sample will do. */
    if (!rpc->cursor)
        rpc->cursor = sampler_refresh(n, SAMPLE_AGE_MS) ? 1 : (size_t)node_want_scan(n);
    return (size_t)n->scans_done >= rpc->cursor;
}

void status_add_meters(const struct local_node *n, struct rpc *rpc)
{
    AUTO_OCCUPANCY struct occupancy occupancy = occupancy_take(n);
    const struct occupant *occupant = occupancy.occupants;
    for (size_t i = 0; i < n->inventory->gpu_count; i++) {
        const struct gpu *gpu = &n->inventory->gpus[i];
        struct meters meters = sampler_meters(n->sampler, gpu);
        json_t *card = json_array_get(json_object_get(rpc->reply.body, "gpus"), i);
        json_object_set_new(card, "load_percent", json_known(meters.gpu_percent));
        json_object_set_new(card, "temperature_c", json_known(meters.temperature_c));
        json_object_set_new(card, "power_w", json_known(watts_of(meters.power_mw)));
        for (size_t j = 0; j < gpu->process_count; j++, occupant++) {
            const struct node_job *job = occupant->job;
            json_object_set_new(json_array_get(json_object_get(card, "processes"), j), "job",
                                job ? json_string(job_id_label(job->id).text) : json_null());
        }
    }
}
