#include "doctor/context.h"

#include <sys/socket.h>

#include "api/client.h"
#include "base/clock.h"
#include "base/file.h"
#include "doctor/checks.h"
#include "health/fault_log.h"
#include "inventory/node_json.h"
#include "probe/probe.h"

json_t *context_ask_daemon(const struct context *context, const char *op, struct error *err)
{
    AUTO_MESSAGE struct message request = {.body = json_pack("{ss}", "op", op)}, reply = {0};
    AUTO_CLOSE int socket = client_connect(&context->instance, err);
    return socket < 0 || client_call(socket, &request, &reply, err) < 0 ? NULL : TAKE(reply.body);
}

static void question_daemon(struct context *context)
{
    struct error *problem = &context->daemon_problem;
    context->daemon = context_ask_daemon(context, "daemon", problem);
    context->status = context->daemon ? context_ask_daemon(context, "status", problem) : NULL;
}

static void keep_scan(struct node *node, void *data)
{
    ((struct context *)data)->node = node;
}

/* Scans as the caller, since the daemon may run as another user or have an older NVML loaded. */
static int scan_cards(struct context *context, struct error *err)
{
    const struct config *config = context->config;
    struct event_base *base = event_base_new();
    if (!base)
        return error_set(err, ERROR_SYSTEM, "cannot make an event loop");
    struct probe *probe = probe_new(base, &context->instance.host, config->probe_deadline_s * 1000,
                                    keep_scan, context);
    probe_include_amd(probe, config->sysfs_root, config->device_folder);
    probe_read(probe, (struct scan_needs){.meters = true, .processes = PROCESSES_CURRENT});
    while (!context->node)
        event_base_loop(base, EVLOOP_ONCE);
    probe_free(probe);
    event_base_free(base);

    AUTO_FAULT_LOG struct fault_log faults = {0};
    struct fault_log_rules rules = {"gpulot", config->ignored_xids, config->ignored_xid_count,
                                    !config->require_fabric};
    fault_log_review(&faults, &rules, context->node, clock_wall_ms());
    return 0;
}

/* The daemon's report, which has no meters. NULL if it cannot be read. */
static struct node *reported_cards(const struct context *context)
{
    struct node *node = node_from_offer(context->status);
    for (size_t i = 0; node && i < node->gpu_count; i++) {
        struct gpu *gpu = &node->gpus[i];
        const json_t *card = json_array_get(json_object_get(context->status, "gpus"), i);
        if (string_equal(json_get_string(card, "row_remapping", ""), "pending"))
            gpu->faults.remap_pending = 1;
        gpu->transient = context->config->require_fabric && gpu->fabric > FABRIC_UP;
    }
    return node;
}

int context_open(struct context *context, struct error *err)
{
    *context = (struct context){.findings = json_array()};
    if (instance_find(&context->instance, INSTANCE_AS_CONFIGURED, err) < 0)
        return -1;
    context->config = config_read(context->instance.config_file, &context->config_problem);
    if (context->config)
        context->config_problem.kind = ERROR_NONE;
    else if (!(context->config = config_parse("", err)))
        return -1;
    question_daemon(context);
    /* The caller may be in a login, which then cannot open the cards. */
    if (json_get_bool(json_object_get(context->status, "cgroups"), "logins"))
        context->node = reported_cards(context);
    return context->node ? 0 : scan_cards(context, err);
}

void context_close(struct context *context)
{
    instance_clear(&context->instance);
    config_free(context->config);
    json_decref(context->daemon);
    json_decref(context->status);
    node_free(context->node);
    json_decref(context->findings);
}

void context_report(struct context *context, enum level level, const char *remedy,
                    const char *format, ...)
{
    static const char *const levels[] = {"ok", "warning", "error"};
    AUTO_TEXT struct text message = {0};
    va_list arguments;
    va_start(arguments, format);
    text_addv(&message, format, arguments);
    va_end(arguments);
    json_array_append_new(context->findings,
                          json_pack("{ss ss so so}", "check", context->check, "level",
                                    levels[level], "message", json_from_bytes(text_get(&message)),
                                    "remedy", json_from_bytes(remedy)));
    context->worst = MAX(context->worst, level);
}

const json_t *context_daemon_card(const struct context *context, const struct gpu *gpu)
{
    const json_t *cards = json_object_get(context->status, "gpus");
    for (size_t i = 0; *gpu->uuid && i < json_array_size(cards); i++) {
        if (string_equal(json_get_string(json_array_get(cards, i), "uuid", ""), gpu->uuid))
            return json_array_get(cards, i);
    }
    return NULL;
}

void context_run_checks(struct context *context)
{
    static const struct {
        const char *name;
        check_fn *perform;
    } checks[] = {
        {"config", doctor_config},
        {"driver", doctor_driver},
        {"cards", doctor_cards},
        {"memory", doctor_memory},
        {"persistence", doctor_persistence},
        {"permissions", doctor_permissions},
        {"daemon", doctor_daemon},
        {"store", doctor_store},
        {"cluster", doctor_cluster},
        {"cgroups", doctor_cgroups},
        {"logins", doctor_logins},
        {"managers", doctor_managers},
    };
    for (size_t i = 0; i < ARRAY_LEN(checks); i++) {
        size_t before = json_array_size(context->findings);
        context->check = checks[i].name;
        const char *all_well = checks[i].perform(context);
        if (all_well && json_array_size(context->findings) == before)
            context_report(context, LEVEL_OK, NULL, "%s", all_well);
    }
}
