#include "kube/node/reporter.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "kube/common/object.h"
#include "kube/share/topology.h"

struct kube_reporter {
    struct kube_program *program;
    struct kube_api *api;
    struct event *timer;
    struct kube_call *call;
    json_t *patch; /* all but the heartbeat */
    bool beating;
    bool has_reported;
    bool settled; /* the Node is up to date */
    int failures;
    char *fault;
};

static void set_amount(json_t *amounts, const struct strings *names, int64_t amount)
{
    for (size_t i = 0; i < names->count; i++)
        json_object_set_new(amounts, names->items[i],
                            amount ? json_sprintf("%" PRId64, amount) : json_null());
}

/* Unhealthy cards count too: a restarted kubelet would evict pods that exceed these. */
static json_t *patch_new(const struct kube_report *report, const char *topology,
                         const struct kube_names *names)
{
    int64_t memory_mib = 0;
    for (size_t i = 0; i < report->count; i++)
        memory_mib += report->cards[i].memory_mib;
    AUTO_JSON json_t *amounts = json_object();
    set_amount(amounts, &names->memory, memory_mib);
    set_amount(amounts, &names->cores, (int64_t)report->count * 100);
    AUTO_FREE char *text = kube_report_text(report);
    return json_pack("{s{s{so so sn}} s{sO sO}}", "metadata", "annotations", KUBE_REGISTER_KEY,
                     json_nonempty(text), KUBE_TOPOLOGY_KEY, json_nonempty(topology),
                     KUBE_HEARTBEAT_KEY, "status", "capacity", amounts, "allocatable", amounts);
}

json_t *kube_reporter_removal(const struct kube_names *names)
{
    json_t *patch = patch_new(&(struct kube_report){0}, NULL, names);
    json_object_set_new(kube_field(patch, "metadata", "annotations"), KUBE_UNINSTALL_KEY,
                        json_null());
    return patch;
}

static void on_patched(const struct kube_reply *reply, void *context)
{
    struct kube_reporter *reporter = context;
    reporter->call = NULL;
    kube_log_fault(&reporter->fault, "reporting to the Node", reply->failure);
    reporter->failures = reply->failure ? reporter->failures + 1 : 0;
    reporter->has_reported |= !reply->failure;
    reporter->settled = !reply->failure && !evtimer_pending(reporter->timer, NULL);
    if (reply->failure)
        kube_timer_set(reporter->timer, kube_backoff_ms(reporter->failures));
    else if (reporter->beating && reporter->settled)
        kube_timer_set(reporter->timer, reporter->program->options->heartbeat_interval_ms);
}

static void on_timer(evutil_socket_t fd, short events, void *context)
{
    (void)fd, (void)events;
    struct kube_reporter *reporter = context;
    const struct kube_options *options = reporter->program->options;
    /* One at a time, so that an old report cannot land after a new one. */
    if (reporter->call) {
        kube_timer_set(reporter->timer, kube_backoff_ms(0));
        return;
    }
    AUTO_JSON json_t *patch = json_deep_copy(reporter->patch);
    AUTO_FREE char *heartbeat = kube_heartbeat_text(
        (struct kube_heartbeat){clock_wall_ms(), options->heartbeat_interval_ms});
    if (reporter->beating)
        json_object_set_new(kube_field(patch, "metadata", "annotations"), KUBE_HEARTBEAT_KEY,
                            json_string(heartbeat));
    /* The mark of an uninstall that failed must not erase our state at some later stop. */
    if (!reporter->has_reported)
        json_object_set_new(kube_field(patch, "metadata", "annotations"), KUBE_UNINSTALL_KEY,
                            json_null());
    AUTO_FREE char *path = xasprintf("/api/v1/nodes/%s/status", options->node_name);
    struct kube_plan plan = {
        .method = "PATCH", .path = path, .body = patch, .on_done = on_patched, .context = reporter};
    reporter->call = kube_call_start(reporter->api, &plan);
}

struct kube_reporter *kube_reporter_new(struct kube_program *program, struct kube_api *api)
{
    struct kube_reporter *reporter = xcalloc(1, sizeof *reporter);
    *reporter = (struct kube_reporter){
        .program = program, .api = api, .timer = evtimer_new(program->base, on_timer, reporter)};
    return reporter;
}

static void send_now(struct kube_reporter *reporter, bool beating)
{
    reporter->beating = beating;
    reporter->settled = false;
    kube_timer_set(reporter->timer, 0);
}

void kube_reporter_update(struct kube_reporter *reporter, const struct node *node,
                          const struct kube_device_list *list, bool listening)
{
    AUTO(kube_report_clear) struct kube_report report = kube_device_list_report(list);
    AUTO_FREE char *topology = report.count > 1 ? kube_topology_text(node) : NULL;
    AUTO_JSON json_t *patch =
        patch_new(&report, topology, &reporter->program->config->kubernetes.names);
    bool beating = listening && report.count;
    if (beating == reporter->beating && json_equal(patch, reporter->patch))
        return;
    json_decref(reporter->patch);
    reporter->patch = TAKE(patch);
    send_now(reporter, beating);
}

void kube_reporter_free(struct kube_reporter *reporter)
{
    if (!reporter)
        return;
    if (reporter->beating) {
        send_now(reporter, false);
        kube_program_linger(reporter->program, &reporter->settled);
    }
    kube_call_cancel(&reporter->call);
    event_free(reporter->timer);
    json_decref(reporter->patch);
    free(reporter->fault);
    free(reporter);
}
