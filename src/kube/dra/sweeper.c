#include "kube/dra/sweeper.h"

#include "base/log.h"
#include "kube/common/object.h"
#include "kube/device/pod_resources.h"
#include "kube/dra/allocation.h"
#include "kube/dra/prepare.h"

/* Replies in a row that lack the claim: by default a minute, in which a deleted pod's processes
 * end. */
#define REPLIES_WITHOUT 12

struct kube_sweeper {
    struct kube_device_state *state;
    struct kube_api *api;
    json_t *absences; /* by UID: how many replies in a row have lacked the claim */
    struct kube_call *call;
    char *uid; /* that the call asks about */
};

static bool is_of_claim(const char *pod, const char *resource, const char *id, void *claim)
{
    if (!string_equal(resource, KUBE_CLAIM_KIND))
        return false;
    AUTO_FREE char *name = kube_pod_resources_claim(pod, id);
    return string_equal(name, claim);
}

static void on_claim(const struct kube_reply *reply, void *context)
{
    struct kube_sweeper *sweeper = context;
    const struct kube_program *program = sweeper->state->program;
    const struct kube_claim *claim = kube_prepared_find(&sweeper->state->prepared, sweeper->uid);
    struct kube_pool pool = {program->config->kubernetes.dra_driver, program->options->node_name};
    struct error err = {0};
    sweeper->call = NULL;
    if (!claim || (reply->failure && reply->status != KUBE_NOT_FOUND) ||
        (string_equal(kube_text(reply->body, "metadata", "uid"), claim->uid) &&
         kube_allocation_matches(reply->body, pool, claim)))
        return;
    log_notice("giving back the devices of %s, which the kubelet has forgotten", claim->name);
    if (kube_claim_unprepare(sweeper->state, sweeper->uid, &err) < 0)
        log_notice("%s", err.text);
}

static void ask_about(struct kube_sweeper *sweeper, const struct kube_claim *claim)
{
    AUTO_FREE char *path = kube_claim_path(claim->name);
    struct kube_plan plan = {
        .method = "GET", .path = path, .on_done = on_claim, .context = sweeper};
    free(sweeper->uid);
    sweeper->uid = xstrdup(claim->uid);
    sweeper->call = kube_call_start(sweeper->api, &plan);
}

void kube_sweeper_update(struct kube_sweeper *sweeper)
{
    const struct kube_device_state *state = sweeper->state;
    AUTO_JSON json_t *before = sweeper->absences;
    sweeper->absences = json_object();
    for (size_t i = 0; state->pod_resources && i < state->prepared.count; i++) {
        const struct kube_claim *claim = &state->prepared.claims[i];
        if (kube_pod_resources_visit(state->pod_resources, is_of_claim, claim->name))
            continue;
        int64_t count = json_get_integer(before, claim->uid, 0) + 1;
        if (count >= REPLIES_WITHOUT && !sweeper->call)
            ask_about(sweeper, claim);
        else
            json_object_set_new(sweeper->absences, claim->uid, json_integer(count));
    }
}

struct kube_sweeper *kube_sweeper_new(struct kube_device_state *state, struct kube_api *api)
{
    struct kube_sweeper *sweeper = xcalloc(1, sizeof *sweeper);
    *sweeper = (struct kube_sweeper){.state = state, .api = api};
    return sweeper;
}

void kube_sweeper_free(struct kube_sweeper *sweeper)
{
    if (!sweeper)
        return;
    kube_call_cancel(&sweeper->call);
    json_decref(sweeper->absences);
    free(sweeper->uid);
    free(sweeper);
}
