#include "kube/node/labeller.h"

#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "kube/node/label_set.h"
#include "probe/probe.h"

/* How soon a label that someone else has changed is put right. */
#define RECHECK_MS 60000

struct kube_labeller {
    struct kube_program *program;
    struct kube_api *api;
    int64_t started_s;
    json_t *labels;
    bool wrote_file;
    struct event *timer;
    struct kube_call *call;
    int failures;
    char *fault;
};

static void end_round(struct kube_labeller *labeller, const char *failure)
{
    if (labeller->program->options->oneshot) {
        struct error err = {0};
        if (failure)
            error_set(&err, ERROR_SYSTEM, "cannot label the Node: %s", failure);
        kube_program_stop(labeller->program, &err);
        return;
    }
    kube_log_fault(&labeller->fault, "labelling the Node", failure);
    labeller->failures = failure ? labeller->failures + 1 : 0;
    kube_timer_set(labeller->timer, failure ? kube_backoff_ms(labeller->failures) : RECHECK_MS);
}

/* Patch the status subresource, so that we need no permission on the Node's spec. */
static void call_node(struct kube_labeller *labeller, const json_t *patch,
                      void (*on_done)(const struct kube_reply *, void *))
{
    AUTO_FREE char *path =
        xasprintf("/api/v1/nodes/%s/status", labeller->program->options->node_name);
    struct kube_plan plan = {.method = patch ? "PATCH" : "GET",
                             .path = path,
                             .body = patch,
                             .on_done = on_done,
                             .context = labeller};
    kube_call_cancel(&labeller->call);
    labeller->call = kube_call_start(labeller->api, &plan);
}

static void on_patched(const struct kube_reply *reply, void *context)
{
    struct kube_labeller *labeller = context;
    labeller->call = NULL;
    end_round(labeller, reply->failure);
}

static void on_read(const struct kube_reply *reply, void *context)
{
    struct kube_labeller *labeller = context;
    labeller->call = NULL;
    AUTO_JSON json_t *patch =
        reply->failure ? NULL : kube_labels_patch(labeller->labels, reply->body);
    if (patch)
        call_node(labeller, patch, on_patched);
    else
        end_round(labeller, reply->failure);
}

static void on_recheck(evutil_socket_t fd, short events, void *labeller)
{
    (void)fd, (void)events;
    call_node(labeller, NULL, on_read);
}

struct kube_labeller *kube_labeller_new(struct kube_program *program, struct kube_api *api)
{
    struct kube_labeller *labeller = xcalloc(1, sizeof *labeller);
    *labeller = (struct kube_labeller){.program = program,
                                       .api = api,
                                       .started_s = clock_wall_ms() / 1000,
                                       .timer = evtimer_new(program->base, on_recheck, labeller)};
    return labeller;
}

void kube_labeller_free(struct kube_labeller *labeller)
{
    if (!labeller)
        return;
    const struct kube_options *options = labeller->program->options;
    if (labeller->wrote_file && !options->oneshot && options->sleep_interval_ms != UNKNOWN)
        unlink(options->output_file);
    kube_call_cancel(&labeller->call);
    event_free(labeller->timer);
    json_decref(labeller->labels);
    free(labeller->fault);
    free(labeller);
}

static json_t *labels_of(const struct kube_labeller *labeller, const struct node *node)
{
    const struct kube_options *options = labeller->program->options;
    struct node described = *node;
    if (options->machine_type_file) {
        AUTO_FREE char *type = file_read_value(options->machine_type_file);
        STRING_COPY(described.machine_type, type ? type : "");
    }
    AUTO(kube_device_list_clear)
    struct kube_device_list list =
        kube_device_list_make(node, options, &labeller->program->config->kubernetes);
    json_t *labels = kube_labels_make(&described, options->mig_strategy, &list);
    if (!options->no_timestamp)
        json_object_set_new(labels, "nvidia.com/gfd.timestamp",
                            json_sprintf("%lld", (long long)labeller->started_s));
    return labels;
}

int kube_labeller_update(struct kube_labeller *labeller, const struct node *node, struct error *err)
{
    const struct kube_options *options = labeller->program->options;
    const char *path = options->output_file;
    json_t *labels = labels_of(labeller, node);
    bool changed = !json_equal(labels, labeller->labels);
    json_decref(labeller->labels);
    labeller->labels = labels;
    if (changed && options->label_node)
        call_node(labeller, NULL, on_read);

    AUTO_FREE char *text = kube_labels_text(labels);
    if (path && !*path && changed)
        return fd_write_all(STDOUT_FILENO, text, strlen(text), err);
    if (!path || !*path || (!changed && access(path, F_OK) == 0))
        return 0;
    if (file_replace(path, text, err) < 0)
        return error_wrap(err, "cannot write the labels");
    labeller->wrote_file = true;
    return 0;
}

int kube_check_driver(const struct kube_options *options, const struct node *node,
                      struct error *err)
{
    if (node->driver_state == DRIVER_OK || node->driver_state == DRIVER_RELEASED ||
        !options->fail_on_init_error)
        return 0;
    return error_set(err, ERROR_SYSTEM,
                     "the driver does not answer: %s; --fail-on-init-error=false waits for it",
                     node->driver_problem);
}

struct command {
    struct kube_program *program;
    struct kube_labeller *labeller;
    struct probe *probe;
    struct event *timer;
    struct node *node;
};

static void on_scan(struct node *node, void *context)
{
    struct command *command = context;
    const struct kube_options *options = command->program->options;
    probe_set_released(command->probe, true); /* until the next reading */
    bool first = node && !command->node;
    if (node) {
        node_free(command->node);
        command->node = node;
    }
    struct error err = {0};
    if ((first && kube_check_driver(options, command->node, &err) < 0) ||
        kube_labeller_update(command->labeller, command->node, &err) < 0 ||
        (options->oneshot && !options->label_node))
        kube_program_stop(command->program, &err);
    else if (!options->oneshot && options->sleep_interval_ms != UNKNOWN)
        kube_timer_set(command->timer, options->sleep_interval_ms);
}

static void on_timer(evutil_socket_t fd, short events, void *context)
{
    (void)fd, (void)events;
    struct command *command = context;
    probe_set_released(command->probe, false);
    probe_read(command->probe, (struct scan_needs){0});
}

int kube_labeller_run(struct kube_program *program, struct error *err)
{
    const struct kube_options *options = program->options;
    struct kube_api *api =
        options->label_node ? kube_api_new(program->base, options->kubeconfig, err) : NULL;
    if (options->label_node && !api)
        return -1;
    struct command command = {.program = program, .labeller = kube_labeller_new(program, api)};
    command.timer = evtimer_new(program->base, on_timer, &command);
    command.probe = probe_new(program->base, program->host,
                              program->config->probe_deadline_s * 1000, on_scan, &command);
    probe_read(command.probe, (struct scan_needs){0});
    int result = kube_program_run(program, err);
    probe_free(command.probe);
    event_free(command.timer);
    node_free(command.node);
    kube_labeller_free(command.labeller);
    kube_api_free(api);
    return result;
}
