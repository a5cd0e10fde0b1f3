#include "kube/node/admission.h"

#include "base/alloc.h"
#include "base/log.h"
#include "kube/api/watch.h"
#include "kube/node/accounts.h"
#include "kube/node/delivery.h"
#include "kube/node/holdings.h"

/* The kubelet admits no other pod meanwhile, and gives PreStartContainer 30 s. */
#define PATIENCE_MS 20000
#define RETRY_MS 100
/* So that one dead connection does not use up that time, and fail the pod. */
#define PAGE_TIMEOUT_MS 6000

struct errand {
    struct kube_plugin *plugin;
    enum kube_errand kind;
    struct grpc_call *call;
    const char *resource;
    struct strings ids;
    struct event *retry, *deadline;
    struct grpc_client_call *asking;
    struct kube_watch *listing;
    struct kube_sight sight;
    struct error obstacle; /* what it is waiting out */
};

void kube_refuse(struct kube_plugin *plugin, struct grpc_call *call, const struct error *err)
{
    log_notice("refused a container: %s", err->text);
    plugin->tally.refusals++;
    grpc_call_fail(call, err);
}

static void errand_free(struct errand *errand)
{
    grpc_client_cancel(errand->asking);
    kube_watch_free(errand->listing);
    event_free(errand->retry);
    event_free(errand->deadline);
    kube_sight_forget_residents(&errand->sight);
    json_decref(errand->sight.holdings);
    strings_clear(&errand->ids);
    free(errand);
}

static void refuse(struct errand *errand, const struct error *err)
{
    kube_refuse(errand->plugin, errand->call, err);
    errand_free(errand);
}

static void on_begin(void *context)
{
    kube_sight_forget_residents(&((struct errand *)context)->sight);
}

static void on_pod(const json_t *pod, bool gone, void *context)
{
    (void)gone;
    struct errand *errand = context;
    kube_sight_add(&errand->sight, pod, &errand->plugin->stock.program->config->kubernetes);
}

static void on_listed(void *context)
{
    struct errand *errand = context;
    struct kube_stock *stock = &errand->plugin->stock;
    kube_watch_free(TAKE(errand->listing));
    AUTO_ASSIGNMENT struct kube_assignment shares = {0};
    struct error err = {0};
    int result = kube_accounts_admit(stock->accounts, &errand->sight, &stock->offer,
                                     errand->resource, &errand->ids, &shares, &err);
    if (result < 0 && err.kind == ERROR_BUSY) {
        errand->obstacle = err;
        kube_timer_set(errand->retry, RETRY_MS);
        return;
    }
    if (result < 0 || kube_stock_save_accounts(stock, &err) < 0) {
        refuse(errand, &err);
        return;
    }
    AUTO_ARENA struct arena arena = {0};
    Kubelet__Deliveries *reply = arena_message(&arena, &kubelet__deliveries__descriptor);
    ARENA_APPEND(&arena, reply, containers,
                 kube_deliver_shares(&arena, stock->program, &stock->offer, &shares));
    errand->plugin->tally.allocations++;
    grpc_call_reply(errand->call, &reply->base);
    errand_free(errand);
}

/* A list and not a standing watch, which may be behind the kubelet's. */
static void list_pods(struct errand *errand)
{
    const struct kube_program *program = errand->plugin->stock.program;
    AUTO_FREE char *selector =
        xasprintf("spec.nodeName=%s," KUBE_LIVE_PODS, program->options->node_name);
    struct kube_watch_plan plan = {.path = "/api/v1/pods",
                                   .selector = selector,
                                   .list_only = true,
                                   .page_timeout_ms = PAGE_TIMEOUT_MS,
                                   .on_begin = on_begin,
                                   .on_object = on_pod,
                                   .on_listed = on_listed,
                                   .context = errand};
    error_set(&errand->obstacle, ERROR_BUSY, "the API server has not listed this node's pods");
    errand->listing = kube_watch_new(program->base, errand->plugin->api, &plan);
}

static void confirm(struct errand *errand)
{
    struct error err = {0};
    if (kube_accounts_confirm(errand->plugin->stock.accounts, errand->sight.holdings,
                              errand->resource, errand->ids.items[0], &err) < 0) {
        refuse(errand, &err);
        return;
    }
    grpc_call_reply(errand->call, NULL);
    errand_free(errand);
}

static void on_holdings(const struct grpc_status *status, const void *reply, void *context)
{
    struct errand *errand = context;
    errand->asking = NULL;
    /* The kubelet limits the rate of these calls, and serves them late after a restart. */
    if (status->code != GRPC_OK) {
        error_set(&errand->obstacle, ERROR_BUSY, "the kubelet's pod resources: %s", status->text);
        kube_timer_set(errand->retry, RETRY_MS);
        return;
    }
    json_decref(errand->sight.holdings);
    errand->sight.holdings = kube_holdings_of(reply);
    if (errand->kind == KUBE_ALLOCATE)
        list_pods(errand);
    else
        confirm(errand);
}

static void on_retry(evutil_socket_t fd, short events, void *context)
{
    (void)fd, (void)events;
    struct errand *errand = context;
    errand->asking = kube_holdings_ask(errand->plugin->stock.program, on_holdings, errand);
}

static void on_deadline(evutil_socket_t fd, short events, void *context)
{
    (void)fd, (void)events;
    struct errand *errand = context;
    if (errand->listing && kube_watch_fault(errand->listing))
        error_set(&errand->obstacle, ERROR_BUSY, "%s", kube_watch_fault(errand->listing));
    refuse(errand, &errand->obstacle);
}

static void on_cancel(const struct grpc_status *why, void *errand)
{
    (void)why;
    errand_free(errand);
}

void kube_admission_take(struct kube_plugin *plugin, enum kube_errand kind, struct grpc_call *call,
                         const char *resource, char **ids, size_t count)
{
    struct event_base *base = plugin->stock.program->base;
    struct errand *errand = xcalloc(1, sizeof *errand);
    *errand = (struct errand){.plugin = plugin,
                              .kind = kind,
                              .call = call,
                              .resource = resource,
                              .retry = evtimer_new(base, on_retry, errand),
                              .deadline = evtimer_new(base, on_deadline, errand)};
    for (size_t i = 0; i < count; i++)
        strings_add(&errand->ids, ids[i]);
    if (!count) {
        refuse(errand, &(struct error){ERROR_INVALID, "no device was named"});
        return;
    }
    grpc_call_on_cancel(call, on_cancel, errand);
    kube_timer_set(errand->deadline, PATIENCE_MS);
    kube_timer_set(errand->retry, 0);
}
