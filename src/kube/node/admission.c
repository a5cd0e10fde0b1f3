#include "kube/node/admission.h"

#include "base/alloc.h"
#include "base/log.h"
#include "kube/api/watch.h"
#include "kube/device/accounts.h"
#include "kube/device/pod_resources.h"
#include "kube/node/allocate.h"

/* The kubelet admits no other pod meanwhile, and gives PreStartContainer 30 s. */
#define ADMISSION_TIMEOUT_MS 20000
#define RETRY_MS 100
/* So that one dead connection does not use up the whole timeout and fail the pod. */
#define PAGE_TIMEOUT_MS 6000

struct admission {
    struct kube_plugin *plugin;
    enum kube_admission_kind kind;
    struct grpc_call *call;
    const char *resource;
    struct strings ids;
    struct event *retry, *deadline;
    struct grpc_client_call *asking;
    struct kube_watch *listing;
    struct kube_node_view view;
    struct error obstacle; /* why the admission is being retried */
};

void kube_refuse(struct kube_plugin *plugin, struct grpc_call *call, const struct error *err)
{
    log_notice("refused a container: %s", err->text);
    plugin->tally.refusals++;
    grpc_call_fail(call, err);
}

static void admission_free(struct admission *admission)
{
    grpc_client_cancel(admission->asking);
    kube_watch_free(admission->listing);
    event_free(admission->retry);
    event_free(admission->deadline);
    kube_pods_clear(&admission->view.pods);
    json_decref(admission->view.pod_resources);
    strings_clear(&admission->ids);
    free(admission);
}

static void refuse(struct admission *admission, const struct error *err)
{
    kube_refuse(admission->plugin, admission->call, err);
    admission_free(admission);
}

static void on_begin(void *context)
{
    kube_pods_clear(&((struct admission *)context)->view.pods);
}

static void on_pod(const json_t *pod, bool gone, void *context)
{
    (void)gone;
    struct admission *admission = context;
    kube_pods_put(&admission->view.pods, pod,
                  &admission->plugin->state.program->config->kubernetes);
}

static void on_listed(void *context)
{
    struct admission *admission = context;
    struct kube_device_state *state = &admission->plugin->state;
    kube_watch_free(TAKE(admission->listing));
    AUTO_ASSIGNMENT struct kube_assignment shares = {0};
    struct error err = {0};
    int result = kube_accounts_admit(state->accounts, &admission->view, &state->list,
                                     admission->resource, &admission->ids, &shares, &err);
    if (result < 0 && err.kind == ERROR_BUSY) {
        admission->obstacle = err;
        kube_timer_set(admission->retry, RETRY_MS);
        return;
    }
    if (result < 0 || kube_device_state_save_accounts(state, &err) < 0) {
        refuse(admission, &err);
        return;
    }
    AUTO_ARENA struct arena arena = {0};
    Kubelet__Allocations *reply = arena_message(&arena, &kubelet__allocations__descriptor);
    ARENA_APPEND(&arena, reply, containers,
                 kube_allocate_shares(&arena, state->program, &state->list, &shares));
    admission->plugin->tally.allocations++;
    grpc_call_reply(admission->call, &reply->base);
    kube_pod_watch_hand_over(admission->plugin->pod_watch);
    admission_free(admission);
}

/* List the pods afresh, since a long-running watch may lag behind the kubelet's. */
static void list_pods(struct admission *admission)
{
    const struct kube_program *program = admission->plugin->state.program;
    AUTO_FREE char *selector =
        xasprintf("spec.nodeName=%s," KUBE_LIVE_PODS, program->options->node_name);
    struct kube_watch_plan plan = {.path = "/api/v1/pods",
                                   .selector = selector,
                                   .list_only = true,
                                   .page_timeout_ms = PAGE_TIMEOUT_MS,
                                   .on_begin = on_begin,
                                   .on_object = on_pod,
                                   .on_listed = on_listed,
                                   .context = admission};
    error_set(&admission->obstacle, ERROR_BUSY, "the API server has not listed this node's pods");
    admission->listing = kube_watch_new(program->base, admission->plugin->api, &plan);
}

static void confirm(struct admission *admission)
{
    struct error err = {0};
    if (kube_accounts_confirm(admission->plugin->state.accounts, admission->view.pod_resources,
                              admission->resource, admission->ids.items[0], &err) < 0) {
        refuse(admission, &err);
        return;
    }
    grpc_call_reply(admission->call, NULL);
    admission_free(admission);
}

static void on_pod_resources(const struct grpc_status *status, const void *reply, void *context)
{
    struct admission *admission = context;
    admission->asking = NULL;
    /* The kubelet limits the rate of these calls, and serves them late after a restart. */
    if (status->code != GRPC_OK) {
        error_set(&admission->obstacle, ERROR_BUSY, "the kubelet's pod resources: %s",
                  status->text);
        kube_timer_set(admission->retry, RETRY_MS);
        return;
    }
    json_decref(admission->view.pod_resources);
    admission->view.pod_resources = kube_pod_resources_of(reply);
    if (admission->kind == KUBE_ALLOCATE)
        list_pods(admission);
    else
        confirm(admission);
}

static void on_retry(evutil_socket_t fd, short events, void *context)
{
    (void)fd, (void)events;
    struct admission *admission = context;
    admission->asking =
        kube_pod_resources_ask(admission->plugin->state.program, on_pod_resources, admission);
}

static void on_deadline(evutil_socket_t fd, short events, void *context)
{
    (void)fd, (void)events;
    struct admission *admission = context;
    if (admission->listing && kube_watch_fault(admission->listing))
        error_set(&admission->obstacle, ERROR_BUSY, "%s", kube_watch_fault(admission->listing));
    refuse(admission, &admission->obstacle);
}

static void on_cancel(const struct grpc_status *why, void *admission)
{
    (void)why;
    admission_free(admission);
}

void kube_admission_take(struct kube_plugin *plugin, enum kube_admission_kind kind,
                         struct grpc_call *call, const char *resource, char **ids, size_t count)
{
    struct event_base *base = plugin->state.program->base;
    struct admission *admission = xcalloc(1, sizeof *admission);
    *admission = (struct admission){.plugin = plugin,
                                    .kind = kind,
                                    .call = call,
                                    .resource = resource,
                                    .view.node_name = plugin->state.program->options->node_name,
                                    .retry = evtimer_new(base, on_retry, admission),
                                    .deadline = evtimer_new(base, on_deadline, admission)};
    for (size_t i = 0; i < count; i++)
        strings_add(&admission->ids, ids[i]);
    if (!count) {
        refuse(admission, &(struct error){ERROR_INVALID, "no device was named"});
        return;
    }
    grpc_call_on_cancel(call, on_cancel, admission);
    kube_timer_set(admission->deadline, ADMISSION_TIMEOUT_MS);
    kube_timer_set(admission->retry, 0);
}
