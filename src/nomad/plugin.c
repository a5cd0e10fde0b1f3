#include "nomad/plugin.h"

#include <sys/queue.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "config/cap_library.h"
#include "grpc/server.h"
#include "nomad.pb-c.h"
#include "nomad/device_state.h"
#include "nomad/log.h"
#include "nomad/replies.h"
#include "nomad/statistics.h"
#include "plugin/drain.h"
#include "probe/probe.h"

#define BASE_SERVICE "/hashicorp.nomad.plugins.base.proto.BasePlugin/"
#define DEVICE_SERVICE "/hashicorp.nomad.plugins.device.DevicePlugin/"
#define FINGERPRINT DEVICE_SERVICE "Fingerprint"
#define STATS DEVICE_SERVICE "Stats"

#define STATS_DEFAULT_MS 1000
/* A Reserve waits this many probe deadlines for a slow card, and looks this often meanwhile. */
#define SLOW_CARD_DEADLINES 3
#define SLOW_CARD_SCAN_MS 250

/* A Reserve waits for a scan, so that it sees the cards' current state, and so that it is not
 * refused just after the plugin has been relaunched. */
struct pending_reserve {
    struct grpc_call *call;
    struct strings ids;
    int64_t give_up_ms; /* by clock_steady_ms */
    LIST_ENTRY(pending_reserve) siblings;
};

struct plugin {
    struct event_base *base;
    const struct host_identity *host;
    const struct config *settings;
    struct grpc_server *server;
    struct options *options;

    struct device_state *state; /* these three are NULL until Nomad asks about devices */
    struct probe *probe;
    struct drain_watch *drain;
    struct event *timer;

    json_t *fingerprint;       /* as last sent; NULL if one must be sent */
    int64_t stats_interval_ms; /* 0 while nobody listens */
    LIST_HEAD(, pending_reserve) reserves;
    struct strings logged;
};

static void pending_reserve_free(struct pending_reserve *pending)
{
    LIST_REMOVE(pending, siblings);
    strings_clear(&pending->ids);
    free(pending);
}

static void answer_reserve(const struct plugin *plugin, struct pending_reserve *pending,
                           const struct device_list *list)
{
    AUTO(reservation_clear) struct reservation reservation = {0};
    struct error err = {0};
    int result = reservation_make(list, &pending->ids, &reservation, &err);
    bool capped = result == 0 && reservation.shares && plugin->settings->shares.level == SHARE_CAP;
    AUTO_FREE char *library = capped ? cap_library_find(true, &err) : NULL;
    if (result < 0 || (capped && !library)) {
        nomad_log("WARN", "refused a task: %s", err.text);
        grpc_call_fail(pending->call, &err);
        return;
    }
    reservation_cap(&reservation, library);
    if (reservation.shares && plugin->settings->shares.level == SHARE_STOP)
        nomad_log("WARN", "a share is not enforced: only gpulotd can stop a job");
    if (reservation.slice_count > 1)
        nomad_log("WARN", "a task has %zu MIG slices; one process may be able to use only one",
                  reservation.slice_count);
    AUTO_ARENA struct arena arena = {0};
    grpc_call_reply(pending->call, reply_reservation(&arena, &reservation));
}

static bool awaits_slow_card(const struct pending_reserve *pending, const struct device_list *list)
{
    for (size_t i = 0; i < pending->ids.count && clock_steady_ms() < pending->give_up_ms; i++) {
        const struct device *device = device_list_find(list, pending->ids.items[i]);
        if (device && device->verdict.only_slow)
            return true;
    }
    return false;
}

static void publish(struct plugin *plugin, const struct device_list *list)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_JSON json_t *fingerprint = device_list_to_json(list);
    if (!json_equal(fingerprint, plugin->fingerprint)) {
        grpc_server_update(plugin->server, FINGERPRINT, reply_fingerprint(&arena, list));
        json_decref(plugin->fingerprint);
        plugin->fingerprint = TAKE(fingerprint);
    }
    if (plugin->stats_interval_ms &&
        !grpc_server_update(
            plugin->server, STATS,
            statistics_make(&arena, list, device_state_node(plugin->state), clock_wall_ms())))
        plugin->stats_interval_ms = 0;
}

/* Statistics need a scan anyway, so health is refreshed at least as often. */
static void schedule_scan(struct plugin *plugin)
{
    int64_t delay_ms = plugin->options->fingerprint_period_ms;
    if (plugin->stats_interval_ms)
        delay_ms = MIN(delay_ms, plugin->stats_interval_ms);
    if (!LIST_EMPTY(&plugin->reserves))
        delay_ms = MIN(delay_ms, SLOW_CARD_SCAN_MS);
    event_add(plugin->timer, &(struct timeval){delay_ms / 1000, delay_ms % 1000 * 1000});
}

static void on_scan(struct node *node, void *context)
{
    struct plugin *plugin = context;
    /* Update even if no card has changed, since a gpulotd may have released its claim. */
    const struct device_list *list = device_state_update(plugin->state, node);
    nomad_log_devices(&plugin->logged, list, plugin->options, device_state_node(plugin->state));
    publish(plugin, list);
    for (struct pending_reserve *pending = LIST_FIRST(&plugin->reserves), *next; pending;
         pending = next) {
        next = LIST_NEXT(pending, siblings);
        if (awaits_slow_card(pending, list))
            continue;
        answer_reserve(plugin, pending, list);
        pending_reserve_free(pending);
    }
    schedule_scan(plugin);
}

static void scan(void *plugin)
{
    probe_read(((struct plugin *)plugin)->probe, (struct scan_needs){.meters = true});
}

static void on_timer(evutil_socket_t fd, short events, void *plugin)
{
    (void)fd, (void)events;
    scan(plugin);
}

/* Starts a scan, or fails the call. Nomad launches a plugin twice just to query it, so nothing is
 * locked, claimed or asked of the driver before this. */
static bool start_scan(struct plugin *plugin, struct grpc_call *call)
{
    struct error err = {0};
    if (!plugin->state) {
        plugin->state = device_state_open(plugin->host, plugin->options, DEVICE_STATE_OWNER, &err);
        if (!plugin->state) {
            grpc_call_fail(call, &err);
            return false;
        }
        if (plugin->host->machine_file)
            nomad_log("WARN", "simulating the cards of %s", plugin->host->machine_file);
        plugin->probe = probe_new(plugin->base, plugin->host,
                                  plugin->settings->probe_deadline_s * 1000, on_scan, plugin);
    }
    if (!plugin->drain)
        plugin->drain = drain_watch_new(plugin->base, device_state_health(plugin->state),
                                        plugin->probe, scan, plugin, &err);
    if (!plugin->drain) {
        grpc_call_fail(call, &err);
        return false;
    }
    scan(plugin);
    return true;
}

static void serve_info(struct grpc_call *call, const void *request, void *context)
{
    (void)request, (void)context;
    AUTO_ARENA struct arena arena = {0};
    grpc_call_reply(call, reply_info(&arena));
}

static void serve_schema(struct grpc_call *call, const void *request, void *context)
{
    (void)request, (void)context;
    AUTO_ARENA struct arena arena = {0};
    grpc_call_reply(call, reply_schema(&arena));
}

/* A config that would regroup is refused here, where the error stops the agent and is seen. */
static int configure(struct plugin *plugin, const Nomad__Config *config, struct error *err)
{
    if (plugin->state)
        return error_set(err, ERROR_REFUSED, "the config cannot change once devices are offered");
    struct options *options = options_from_msgpack(config->msgpack.data, config->msgpack.len, err);
    if (!options)
        return -1;
    struct device_state *trial =
        options->enabled ? device_state_open(plugin->host, options, DEVICE_STATE_READ_ONLY, err)
                         : NULL;
    if (options->enabled && !trial) {
        options_free(options);
        return -1;
    }
    device_state_free(trial);
    options_free(plugin->options);
    plugin->options = options;
    return 0;
}

static void serve_config(struct grpc_call *call, const void *request, void *context)
{
    struct error err = {0};
    if (configure(context, request, &err) < 0)
        grpc_call_fail(call, &err);
    else
        grpc_call_reply(call, NULL);
}

/* This stream is left open whatever the driver does: once it ends, Nomad asks no more. */
static void serve_fingerprint(struct grpc_call *call, const void *request, void *context)
{
    (void)request;
    struct plugin *plugin = context;
    if (!plugin->options->enabled) {
        nomad_log("INFO", "no card is offered, since enabled is false");
        grpc_call_update(call, NULL);
    } else if (start_scan(plugin, call)) {
        json_decref(TAKE(plugin->fingerprint));
    }
}

static void serve_stats(struct grpc_call *call, const void *request, void *context)
{
    struct plugin *plugin = context;
    const Nomad__Time *interval = ((const Nomad__StatsRequest *)request)->interval;
    int64_t interval_ms = STATS_DEFAULT_MS;
    if (interval && interval->seconds >= 0 && (interval->seconds || interval->nanos > 0))
        interval_ms = MIN(interval->seconds, DURATION_MAX_S) * 1000 + interval->nanos / 1000000;
    if (!plugin->options->enabled)
        grpc_call_update(call, NULL);
    else if (start_scan(plugin, call))
        plugin->stats_interval_ms = MAX(interval_ms, PERIOD_MIN_MS);
}

static void on_reserve_cancelled(const struct grpc_status *why, void *context)
{
    (void)why;
    pending_reserve_free(context);
}

static void serve_reserve(struct grpc_call *call, const void *request, void *context)
{
    struct plugin *plugin = context;
    const Nomad__ReserveRequest *asked = request;
    if (!plugin->options->enabled) {
        grpc_call_fail(call, &(struct error){ERROR_REFUSED, "the plugin is not enabled"});
        return;
    }
    if (!start_scan(plugin, call))
        return;
    struct pending_reserve *pending = xcalloc(1, sizeof *pending);
    pending->call = call;
    pending->give_up_ms =
        clock_steady_ms() + SLOW_CARD_DEADLINES * plugin->settings->probe_deadline_s * 1000;
    for (size_t i = 0; i < asked->n_ids; i++)
        strings_add(&pending->ids, asked->ids[i]);
    LIST_INSERT_HEAD(&plugin->reserves, pending, siblings);
    grpc_call_on_cancel(call, on_reserve_cancelled, pending);
}

static void serve_shutdown(struct grpc_call *call, const void *request, void *context)
{
    (void)request;
    grpc_call_reply(call, NULL);
    event_base_loopexit(((struct plugin *)context)->base, NULL);
}

static const struct grpc_method methods[] = {
    {BASE_SERVICE "PluginInfo", NULL, serve_info},
    {BASE_SERVICE "ConfigSchema", NULL, serve_schema},
    {BASE_SERVICE "SetConfig", &nomad__config__descriptor, serve_config},
    {FINGERPRINT, NULL, serve_fingerprint},
    {STATS, &nomad__stats_request__descriptor, serve_stats},
    {DEVICE_SERVICE "Reserve", &nomad__reserve_request__descriptor, serve_reserve},
    {"/plugin.GRPCController/Shutdown", NULL, serve_shutdown},
    {0},
};

struct plugin *plugin_new(struct event_base *base, const struct host_identity *host,
                          const struct config *settings, const char *socket_path, struct error *err)
{
    struct plugin *plugin = xcalloc(1, sizeof *plugin);
    *plugin = (struct plugin){
        .base = base,
        .host = host,
        .settings = settings,
        .options = options_from_msgpack(NULL, 0, NULL),
        .timer = evtimer_new(base, on_timer, plugin),
        .server = grpc_server_new(base, socket_path, methods, plugin, err),
    };
    if (plugin->server)
        return plugin;
    plugin_free(plugin);
    return NULL;
}

void plugin_free(struct plugin *plugin)
{
    if (!plugin)
        return;
    grpc_server_linger(plugin->server);
    grpc_server_free(plugin->server);
    drain_watch_free(plugin->drain);
    device_state_free(plugin->state);
    probe_free(plugin->probe);
    event_free(plugin->timer);
    json_decref(plugin->fingerprint);
    strings_clear(&plugin->logged);
    options_free(plugin->options);
    free(plugin);
}
