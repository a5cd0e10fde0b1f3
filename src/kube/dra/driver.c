#include "kube/dra/driver.h"

#include <errno.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/log.h"
#include "base/prometheus.h"
#include "grpc/server.h"
#include "kube/dra/cdi.h"
#include "kube/dra/prepare.h"
#include "kube/dra/publisher.h"
#include "kube/dra/sweeper.h"

#define REGISTRATION "/pluginregistration.Registration/"
#define PLUGIN "/k8s.io.kubelet.pkg.apis.dra.v1.DRAPlugin/"
#define METRIC "gpulot_kube_dra_"

/* The kubelet does not try a failed call again for over a minute, so a passing fault is waited out.
 */
#define MAX_READS 6

struct kube_dra_driver {
    struct kube_device_state *state;
    struct kube_api *api;
    char *socket_path;
    struct grpc_server *server;
    struct kube_publisher *publisher;
    struct kube_sweeper *sweeper;
    bool registered;
    char *fault;
    int64_t prepares, refusals;
};

/* One NodePrepareResources. Its claims are read from the API server in turn. */
struct preparation {
    struct kube_dra_driver *driver;
    struct grpc_call *call;
    struct strings uids, names;
    struct arena arena;
    Kubelet__PreparedClaims *reply; /* has a result for each claim that is done */
    struct kube_call *reading;
    struct event *timer;
    int reads; /* of the claim whose turn it is */
};

static void preparation_free(struct preparation *preparation)
{
    kube_call_cancel(&preparation->reading);
    event_free(preparation->timer);
    strings_clear(&preparation->uids);
    strings_clear(&preparation->names);
    arena_discard(&preparation->arena);
    free(preparation);
}

static void on_claim(const struct kube_reply *reply, void *context)
{
    struct preparation *preparation = context;
    struct kube_dra_driver *driver = preparation->driver;
    struct arena *arena = &preparation->arena;
    size_t turn = preparation->reply->n_claims;
    preparation->reading = NULL;
    if (reply->failure && reply->status / 100 != 4 && ++preparation->reads < MAX_READS) {
        kube_timer_set(preparation->timer, kube_backoff_ms(preparation->reads));
        return;
    }
    Kubelet__PreparedClaim *claim = arena_message(arena, &kubelet__prepared_claim__descriptor);
    claim->uid = arena_string(arena, preparation->uids.items[turn]);
    claim->result = arena_message(arena, &kubelet__preparation__descriptor);
    struct error err = {0};
    if (reply->failure)
        error_set(&err, ERROR_SYSTEM, "%s", reply->failure);
    if (reply->failure || kube_claim_prepare(driver->state, preparation->uids.items[turn],
                                             reply->body, arena, claim->result, &err) < 0) {
        log_notice("refused the claim %s: %s", preparation->names.items[turn], err.text);
        claim->result->error = arena_string(arena, err.text);
        driver->refusals++;
    } else {
        driver->prepares++;
    }
    ARENA_APPEND(arena, preparation->reply, claims, claim);
    preparation->reads = 0;
    kube_timer_set(preparation->timer, 0);
}

static void on_turn(evutil_socket_t fd, short events, void *context)
{
    (void)fd, (void)events;
    struct preparation *preparation = context;
    size_t turn = preparation->reply->n_claims;
    if (turn == preparation->uids.count) {
        grpc_call_reply(preparation->call, &preparation->reply->base);
        preparation_free(preparation);
        return;
    }
    AUTO_FREE char *path = kube_claim_path(preparation->names.items[turn]);
    struct kube_plan plan = {
        .method = "GET", .path = path, .on_done = on_claim, .context = preparation};
    preparation->reading = kube_call_start(preparation->driver->api, &plan);
}

static void on_cancel(const struct grpc_status *why, void *preparation)
{
    (void)why;
    preparation_free(preparation);
}

static void serve_prepare(struct grpc_call *call, const void *request, void *context)
{
    const Kubelet__Claims *asked = request;
    struct kube_dra_driver *driver = context;
    struct preparation *preparation = xcalloc(1, sizeof *preparation);
    *preparation = (struct preparation){
        .driver = driver,
        .call = call,
        .timer = evtimer_new(driver->state->program->base, on_turn, preparation)};
    preparation->reply = arena_message(&preparation->arena, &kubelet__prepared_claims__descriptor);
    for (size_t i = 0; i < asked->n_claims; i++) {
        strings_add(&preparation->uids, asked->claims[i]->uid);
        strings_addf(&preparation->names, "%s/%s", asked->claims[i]->space, asked->claims[i]->name);
    }
    grpc_call_on_cancel(call, on_cancel, preparation);
    kube_timer_set(preparation->timer, 0);
}

static void serve_unprepare(struct grpc_call *call, const void *request, void *context)
{
    const Kubelet__Claims *asked = request;
    const struct kube_dra_driver *driver = context;
    AUTO_ARENA struct arena arena = {0};
    Kubelet__UnpreparedClaims *reply =
        arena_message(&arena, &kubelet__unprepared_claims__descriptor);
    for (size_t i = 0; i < asked->n_claims; i++) {
        Kubelet__UnpreparedClaim *claim =
            arena_message(&arena, &kubelet__unprepared_claim__descriptor);
        claim->uid = arena_string(&arena, asked->claims[i]->uid);
        claim->result = arena_message(&arena, &kubelet__unpreparation__descriptor);
        struct error err = {0};
        if (kube_claim_unprepare(driver->state, asked->claims[i]->uid, &err) < 0) {
            log_notice("cannot give back the claim %s: %s", asked->claims[i]->name, err.text);
            claim->result->error = arena_string(&arena, err.text);
        }
        ARENA_APPEND(&arena, reply, claims, claim);
    }
    grpc_call_reply(call, &reply->base);
}

/* With no endpoint, the kubelet uses this socket for the driver too, whatever its path on the host.
 */
static void serve_info(struct grpc_call *call, const void *request, void *context)
{
    (void)request;
    const struct kube_dra_driver *driver = context;
    AUTO_ARENA struct arena arena = {0};
    Kubelet__PluginInfo *info = arena_message(&arena, &kubelet__plugin_info__descriptor);
    info->type = "DRAPlugin";
    info->name = driver->state->program->config->kubernetes.dra_driver;
    ARENA_APPEND(&arena, info, versions, "v1.DRAPlugin");
    grpc_call_reply(call, &info->base);
}

static void serve_status(struct grpc_call *call, const void *request, void *context)
{
    const Kubelet__RegistrationStatus *status = request;
    struct kube_dra_driver *driver = context;
    driver->registered = status->registered;
    kube_log_fault(&driver->fault, "registering the DRA driver",
                   status->registered ? NULL : status->error);
    if (status->registered)
        log_notice("registered %s with the kubelet",
                   driver->state->program->config->kubernetes.dra_driver);
    grpc_call_reply(call, NULL);
}

static const struct grpc_method methods[] = {
    {REGISTRATION "GetInfo", NULL, serve_info},
    {REGISTRATION "NotifyRegistrationStatus", &kubelet__registration_status__descriptor,
     serve_status},
    {PLUGIN "NodePrepareResources", &kubelet__claims__descriptor, serve_prepare},
    {PLUGIN "NodeUnprepareResources", &kubelet__claims__descriptor, serve_unprepare},
    {0},
};

bool kube_dra_driver_is_needed(const struct kube_device_state *state)
{
    const struct kube_config *config = &state->program->config->kubernetes;
    return state->prepared.count || kube_config_has_rule(config, KUBE_USE_DRA) ||
           kube_config_has_rule(config, KUBE_USE_DRA_SHARED);
}

/* A reboot empties the folder, and the kubelet may restart containers without asking again. */
static int restore_specs(const struct kube_device_state *state, struct error *err)
{
    if (folder_make(state->program->options->cdi_folder, 0755, err) < 0)
        return error_wrap(err, "--cdi-dir");
    for (size_t i = 0; i < state->prepared.count; i++) {
        if (kube_cdi_write(&state->prepared.claims[i], state->program, err) < 0)
            return -1;
    }
    return 0;
}

struct kube_dra_driver *kube_dra_driver_new(struct kube_device_state *state, struct kube_api *api,
                                            struct error *err)
{
    AUTO_FREE char *folder =
        xasprintf("%s/plugins_registry", state->program->options->kubelet_folder);
    if (access(folder, W_OK) < 0) {
        error_errno(err, errno, "DRA needs the kubelet's folder %s", folder);
        return NULL;
    }
    if (restore_specs(state, err) < 0)
        return NULL;
    struct kube_dra_driver *driver = xcalloc(1, sizeof *driver);
    *driver = (struct kube_dra_driver){.state = state,
                                       .api = api,
                                       .socket_path = xasprintf("%s/gpulot-dra.sock", folder),
                                       .publisher = kube_publisher_new(state, api),
                                       .sweeper = kube_sweeper_new(state, api)};
    return driver;
}

void kube_dra_driver_free(struct kube_dra_driver *driver)
{
    if (!driver)
        return;
    grpc_server_free(driver->server);
    kube_publisher_free(driver->publisher);
    kube_sweeper_free(driver->sweeper);
    free(driver->socket_path);
    free(driver->fault);
    free(driver);
}

void kube_dra_driver_update(struct kube_dra_driver *driver)
{
    if (!driver->server || access(driver->socket_path, F_OK) < 0) {
        struct error err = {0};
        grpc_server_free(driver->server);
        driver->registered = false;
        driver->server = grpc_server_new(driver->state->program->base, driver->socket_path, methods,
                                         driver, &err);
        kube_log_fault(&driver->fault, "the DRA driver's socket", driver->server ? NULL : err.text);
    }
    kube_publisher_update(driver->publisher);
    kube_sweeper_update(driver->sweeper);
}

const char *kube_dra_driver_obstacle(const struct kube_dra_driver *driver)
{
    if (driver->registered)
        return kube_publisher_obstacle(driver->publisher);
    return driver->fault ? driver->fault : "the kubelet has not registered the DRA driver";
}

static void add_shares(const struct kube_device_state *state, struct text *page)
{
    metric_begin(page, METRIC "allocated_memory_bytes",
                 "What prepared claims hold of a card or slice.");
    for (size_t i = 0; i < state->list.count; i++) {
        const struct kube_unit *unit = &state->list.units[i];
        int64_t held_mib = 0;
        for (size_t j = 0; j < state->prepared.count; j++) {
            const struct kube_claim *claim = &state->prepared.claims[j];
            for (size_t k = 0; k < claim->device_count; k++) {
                const struct kube_claimed_device *device = &claim->devices[k];
                if (!device->admin && string_equal(device->uuid, unit->uuid))
                    held_mib +=
                        device->use == KUBE_USE_DRA ? MAX(device->card_mib, 0) : device->memory_mib;
            }
        }
        if (kube_use_is_dra(unit->use))
            metric_add(page, METRIC "allocated_memory_bytes", (double)held_mib * (1 << 20), "uuid",
                       unit->uuid, NULL);
    }
}

void kube_dra_driver_add_metrics(const struct kube_dra_driver *driver, struct text *page)
{
    metric_single(page, METRIC "prepared_claims", "Claims that are prepared on this node.",
                  (double)driver->state->prepared.count);
    metric_single(page, METRIC "prepares_total", "Claims prepared.", (double)driver->prepares);
    metric_single(page, METRIC "refusals_total", "Claims refused.", (double)driver->refusals);
    metric_single(page, METRIC "slice_writes_total", "ResourceSlices made, changed or deleted.",
                  (double)kube_publisher_writes(driver->publisher));
    add_shares(driver->state, page);
}
