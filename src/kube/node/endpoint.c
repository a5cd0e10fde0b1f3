#include "kube/node/endpoint.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/log.h"
#include "base/text.h"
#include "grpc/client.h"
#include "kube/node/allocate.h"
#include "kube/node/prefer.h"

#define SERVICE "/v1beta1.DevicePlugin/"
#define LIST_AND_WATCH SERVICE "ListAndWatch"

/* A pod fails for good if it reaches a restarted kubelet before we register, so retry often. */
#define REGISTER_RETRY_MS 20
#define REGISTER_TIMEOUT_MS 15000
#define LISTENER_WAIT_MS 5000

struct kube_endpoint {
    struct kube_plugin *plugin;
    char *resource, *socket_name, *socket_path;
    bool shares;
    struct grpc_server *server;
    struct grpc_client_call *registering;
    struct event *timer;
    size_t listeners;
    char *published; /* the inputs of the last device list that was sent */
    char *fault;
};

static Kubelet__Options *options_message(struct arena *arena, const struct kube_endpoint *endpoint)
{
    Kubelet__Options *options = arena_message(arena, &kubelet__options__descriptor);
    options->wants_pre_start = endpoint->shares;
    options->has_preferences = !endpoint->shares;
    return options;
}

static Kubelet__Device *device_message(struct arena *arena, const struct kube_unit *unit,
                                       int64_t copy)
{
    AUTO_FREE char *id = kube_unit_id(unit, copy);
    Kubelet__Device *device = arena_message(arena, &kubelet__device__descriptor);
    device->id = arena_string(arena, id);
    device->health = *unit->fault ? "Unhealthy" : "Healthy";
    /* A slot says nothing of the card that its pod will get. */
    if (unit->numa_node != UNKNOWN && unit->use != KUBE_USE_SHARED) {
        Kubelet__NumaNode *numa = arena_message(arena, &kubelet__numa_node__descriptor);
        numa->id = unit->numa_node;
        device->topology = arena_message(arena, &kubelet__topology__descriptor);
        ARENA_APPEND(arena, device->topology, nodes, numa);
    }
    return device;
}

static const ProtobufCMessage *devices_message(struct arena *arena,
                                               const struct kube_endpoint *endpoint)
{
    const struct kube_device_list *list = &endpoint->plugin->state.list;
    Kubelet__Devices *message = arena_message(arena, &kubelet__devices__descriptor);
    for (size_t i = 0; i < list->count; i++) {
        const struct kube_unit *unit = &list->units[i];
        if (!kube_unit_is_in(list, unit, endpoint->resource))
            continue;
        for (int64_t copy = 0; copy < unit->copies; copy++)
            ARENA_APPEND(arena, message, devices, device_message(arena, unit, copy));
    }
    return &message->base;
}

static void serve_options(struct grpc_call *call, const void *request, void *endpoint)
{
    (void)request;
    AUTO_ARENA struct arena arena = {0};
    grpc_call_reply(call, &options_message(&arena, endpoint)->base);
}

static void on_listener_gone(const struct grpc_status *why, void *context)
{
    (void)why;
    struct kube_endpoint *endpoint = context;
    if (--endpoint->listeners || !endpoint->server)
        return;
    kube_timer_set(endpoint->timer, REGISTER_RETRY_MS);
    endpoint->plugin->on_listening(endpoint->plugin->context);
}

static void serve_devices(struct grpc_call *call, const void *request, void *context)
{
    (void)request;
    struct kube_endpoint *endpoint = context;
    AUTO_ARENA struct arena arena = {0};
    endpoint->listeners++;
    grpc_call_on_cancel(call, on_listener_gone, endpoint);
    grpc_call_update(call, devices_message(&arena, endpoint));
    endpoint->plugin->on_listening(endpoint->plugin->context);
}

static Kubelet__Ids *preference_message(struct arena *arena, const struct kube_endpoint *endpoint,
                                        const Kubelet__Choice *asked)
{
    const struct kube_device_state *state = &endpoint->plugin->state;
    struct kube_choice choice = {.resource = endpoint->resource,
                                 .size = (size_t)MAX(asked->size, 0),
                                 .pack_replicas = state->program->options->pack_replicas};
    for (size_t i = 0; i < asked->n_available; i++)
        strings_add(&choice.available, asked->available[i]);
    for (size_t i = 0; i < asked->n_required; i++)
        strings_add(&choice.required, asked->required[i]);
    strings_sort(&choice.available);
    AUTO_STRINGS struct strings chosen = {0};
    kube_prefer(state->cards.node, &state->list, &choice, &chosen);
    strings_clear(&choice.available);
    strings_clear(&choice.required);

    Kubelet__Ids *ids = arena_message(arena, &kubelet__ids__descriptor);
    for (size_t i = 0; i < chosen.count; i++)
        ARENA_APPEND(arena, ids, ids, arena_string(arena, chosen.items[i]));
    return ids;
}

static void serve_preference(struct grpc_call *call, const void *request, void *endpoint)
{
    const Kubelet__Choices *asked = request;
    AUTO_ARENA struct arena arena = {0};
    Kubelet__IdsByContainer *reply = arena_message(&arena, &kubelet__ids_by_container__descriptor);
    for (size_t i = 0; i < asked->n_containers; i++)
        ARENA_APPEND(&arena, reply, containers,
                     preference_message(&arena, endpoint, asked->containers[i]));
    grpc_call_reply(call, &reply->base);
}

static void allocate_devices(struct kube_endpoint *endpoint, struct grpc_call *call,
                             const Kubelet__IdsByContainer *asked)
{
    struct kube_plugin *plugin = endpoint->plugin;
    AUTO_ARENA struct arena arena = {0};
    Kubelet__Allocations *reply = arena_message(&arena, &kubelet__allocations__descriptor);
    for (size_t i = 0; i < asked->n_containers; i++) {
        struct error err = {0};
        Kubelet__Allocation *allocation =
            kube_allocate_devices(&arena, plugin->state.program->options, &plugin->state.list,
                                  endpoint->resource, asked->containers[i], &err);
        if (!allocation) {
            kube_refuse(plugin, call, &err);
            return;
        }
        ARENA_APPEND(&arena, reply, containers, allocation);
    }
    plugin->tally.allocations += (int64_t)asked->n_containers;
    grpc_call_reply(call, &reply->base);
}

static void serve_allocate(struct grpc_call *call, const void *request, void *context)
{
    struct kube_endpoint *endpoint = context;
    const Kubelet__IdsByContainer *asked = request;
    if (!endpoint->shares)
        allocate_devices(endpoint, call, asked);
    else if (asked->n_containers != 1)
        grpc_call_fail(call, &(struct error){ERROR_INVALID, "shares go to one container a call"});
    else
        kube_admission_take(endpoint->plugin, KUBE_ALLOCATE, call, endpoint->resource,
                            asked->containers[0]->ids, asked->containers[0]->n_ids);
}

static void serve_pre_start(struct grpc_call *call, const void *request, void *context)
{
    struct kube_endpoint *endpoint = context;
    const Kubelet__Ids *asked = request;
    if (endpoint->shares)
        kube_admission_take(endpoint->plugin, KUBE_PRE_START, call, endpoint->resource, asked->ids,
                            asked->n_ids);
    else
        grpc_call_reply(call, NULL);
}

static const struct grpc_method methods[] = {
    {SERVICE "GetDevicePluginOptions", NULL, serve_options},
    {LIST_AND_WATCH, NULL, serve_devices},
    {SERVICE "GetPreferredAllocation", &kubelet__choices__descriptor, serve_preference},
    {SERVICE "Allocate", &kubelet__ids_by_container__descriptor, serve_allocate},
    {SERVICE "PreStartContainer", &kubelet__ids__descriptor, serve_pre_start},
    {0},
};

static void on_registered(const struct grpc_status *status, const void *reply, void *context)
{
    (void)reply;
    struct kube_endpoint *endpoint = context;
    endpoint->registering = NULL;
    if (status->code == GRPC_OK) {
        free(TAKE(endpoint->fault));
        log_notice("registered %s with the kubelet", endpoint->resource);
        endpoint->plugin->tally.registrations++;
    } else {
        kube_log_fault(&endpoint->fault, endpoint->resource, status->text);
    }
    kube_timer_set(endpoint->timer, status->code == GRPC_OK ? LISTENER_WAIT_MS : REGISTER_RETRY_MS);
}

/* A kubelet that starts deletes every plugin's socket. */
static int listen_again(struct kube_endpoint *endpoint, struct error *err)
{
    grpc_server_free(TAKE(endpoint->server));
    endpoint->listeners = 0;
    endpoint->server = grpc_server_new(endpoint->plugin->state.program->base, endpoint->socket_path,
                                       methods, endpoint, err);
    return endpoint->server ? 0 : -1;
}

static void on_timer(evutil_socket_t fd, short events, void *context)
{
    (void)fd, (void)events;
    struct kube_endpoint *endpoint = context;
    const struct kube_program *program = endpoint->plugin->state.program;
    struct error err = {0};
    if (endpoint->registering)
        return;
    bool listening = endpoint->server && access(endpoint->socket_path, F_OK) == 0;
    if (!listening && listen_again(endpoint, &err) < 0) {
        kube_log_fault(&endpoint->fault, endpoint->resource, err.text);
        kube_timer_set(endpoint->timer, REGISTER_RETRY_MS);
        return;
    }
    if (endpoint->listeners) {
        kube_timer_set(endpoint->timer, LISTENER_WAIT_MS);
        return;
    }
    AUTO_ARENA struct arena arena = {0};
    Kubelet__Registration *request = arena_message(&arena, &kubelet__registration__descriptor);
    request->version = "v1beta1";
    request->socket_name = endpoint->socket_name;
    request->resource = endpoint->resource;
    request->options = options_message(&arena, endpoint);
    struct grpc_plan plan = {.socket_path = program->options->kubelet_socket,
                             .path = "/v1beta1.Registration/Register",
                             .request = &request->base,
                             .timeout_ms = REGISTER_TIMEOUT_MS,
                             .on_done = on_registered,
                             .context = endpoint};
    endpoint->registering = grpc_client_start(program->base, &plan);
}

struct kube_endpoint *kube_endpoint_new(struct kube_plugin *plugin, const char *resource)
{
    const struct kube_program *program = plugin->state.program;
    struct kube_endpoint *endpoint = xcalloc(1, sizeof *endpoint);
    /* A hash, since a socket's path is short and a resource's name may be long. */
    char *name = xasprintf("gpulot-%016" PRIx64 ".sock", bytes_hash(resource, strlen(resource)));
    *endpoint = (struct kube_endpoint){
        .plugin = plugin,
        .resource = xstrdup(resource),
        .socket_name = name,
        .socket_path = xasprintf("%s/%s", plugin->state.plugin_folder, name),
        .shares = strings_contain(&program->config->kubernetes.names.count, resource),
        .timer = evtimer_new(program->base, on_timer, endpoint),
    };
    kube_timer_set(endpoint->timer, 0);
    return endpoint;
}

void kube_endpoint_free(struct kube_endpoint *endpoint)
{
    if (!endpoint)
        return;
    grpc_client_cancel(endpoint->registering);
    grpc_server_free(TAKE(endpoint->server));
    event_free(endpoint->timer);
    free(endpoint->resource);
    free(endpoint->socket_name);
    free(endpoint->socket_path);
    free(endpoint->published);
    free(endpoint->fault);
    free(endpoint);
}

void kube_endpoint_publish(struct kube_endpoint *endpoint)
{
    const struct kube_device_list *list = &endpoint->plugin->state.list;
    AUTO_TEXT struct text state = {0};
    for (size_t i = 0; i < list->count; i++) {
        const struct kube_unit *unit = &list->units[i];
        if (kube_unit_is_in(list, unit, endpoint->resource))
            text_addf(&state, "%s %d %d %" PRId64 "\n", unit->uuid, !*unit->fault, unit->numa_node,
                      unit->copies);
    }
    if (endpoint->published && string_equal(endpoint->published, text_get(&state)))
        return;
    free(endpoint->published);
    endpoint->published = xstrdup(text_get(&state));
    AUTO_ARENA struct arena arena = {0};
    if (endpoint->server)
        grpc_server_update(endpoint->server, LIST_AND_WATCH, devices_message(&arena, endpoint));
}

bool kube_endpoint_serves(const struct kube_endpoint *endpoint)
{
    return endpoint->listeners > 0;
}
