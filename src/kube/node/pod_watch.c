#include "kube/node/pod_watch.h"

#include "base/alloc.h"
#include "base/log.h"
#include "kube/api/watch.h"
#include "kube/device/accounts.h"
#include "kube/share/volcano.h"

struct kube_pod_watch {
    struct kube_device_state *state;
    struct kube_writer *writer;
    struct kube_watch *watch;
    struct kube_pods listed; /* so far, by the listing that is under way */
    bool listing;
};

/* Takes `annotations`. Patch the status subresource, so that we need no permission on the spec. */
static void annotate(const struct kube_pod_watch *watch, const struct kube_node_pod *pod,
                     json_t *annotations)
{
    AUTO_FREE char *path = kube_pod_path(pod->name, "/status");
    kube_writer_send(
        watch->writer, "PATCH", path,
        json_pack("{s{ss so}}", "metadata", "uid", pod->uid, "annotations", annotations));
}

/* A pod that has `ended` without all of its shares was refused, by us or by the kubelet. */
static void hand_over(const struct kube_pod_watch *watch, struct kube_node_pod *pod, bool ended)
{
    if (!pod->by_volcano || !pod->scheduled || !pod->allocating)
        return;
    size_t served = kube_accounts_served(watch->state->accounts, pod);
    if (pod->started && !ended)
        served = pod->wanted.ask_count;
    bool complete = served == pod->wanted.ask_count;
    if (ended && !complete)
        annotate(watch, pod, json_pack("{ss}", KUBE_BIND_PHASE_KEY, "failed"));
    else if (complete || served > pod->handed)
        annotate(watch, pod, kube_volcano_progress(pod->assignment, &pod->wanted, served));
    pod->handed = served;
    if (!complete && !ended)
        return;
    pod->allocating = false;
    kube_writer_annotate_node(watch->writer, watch->state->program->options->node_name,
                              json_pack("{sn}", KUBE_NODE_LOCK_KEY));
}

void kube_pod_watch_hand_over(struct kube_pod_watch *watch)
{
    for (size_t i = 0; i < watch->state->pods.count; i++)
        hand_over(watch, &watch->state->pods.items[i], false);
}

static void on_begin(void *context)
{
    struct kube_pod_watch *watch = context;
    kube_pods_clear(&watch->listed);
    watch->listing = true;
}

static void on_pod(const json_t *object, bool gone, void *context)
{
    struct kube_pod_watch *watch = context;
    struct kube_pods *pods = watch->listing ? &watch->listed : &watch->state->pods;
    struct kube_node_pod *pod =
        kube_pods_put(pods, object, &watch->state->program->config->kubernetes);
    hand_over(watch, pod, gone);
    if (gone)
        kube_pods_remove(pods, pod);
}

static void on_listed(void *context)
{
    struct kube_pod_watch *watch = context;
    struct kube_device_state *state = watch->state;
    SWAP(state->pods, watch->listed);
    state->pods.listed = true;
    kube_pods_clear(&watch->listed);
    watch->listing = false;
    struct error err;
    if (kube_accounts_rebuild(state->accounts, &state->pods, &state->list) &&
        kube_device_state_save_accounts(state, &err) < 0)
        log_notice("%s", err.text);
    kube_pod_watch_hand_over(watch);
}

struct kube_pod_watch *kube_pod_watch_new(struct kube_device_state *state, struct kube_api *api,
                                          struct kube_writer *writer)
{
    struct kube_pod_watch *watch = xcalloc(1, sizeof *watch);
    AUTO_FREE char *selector =
        xasprintf("spec.nodeName=%s," KUBE_LIVE_PODS, state->program->options->node_name);
    struct kube_watch_plan plan = {.path = "/api/v1/pods",
                                   .selector = selector,
                                   .on_begin = on_begin,
                                   .on_object = on_pod,
                                   .on_listed = on_listed,
                                   .context = watch};
    *watch = (struct kube_pod_watch){.state = state,
                                     .writer = writer,
                                     .watch = kube_watch_new(state->program->base, api, &plan)};
    return watch;
}

void kube_pod_watch_free(struct kube_pod_watch *watch)
{
    if (!watch)
        return;
    kube_watch_free(watch->watch);
    kube_pods_clear(&watch->listed);
    free(watch);
}
