#include "doctor/exam.h"

#include <sys/socket.h>

#include "api/client.h"
#include "base/clock.h"
#include "base/file.h"
#include "doctor/checks.h"
#include "health/fault_log.h"
#include "probe/probe.h"

/* Beyond the probe's own deadline, for which a daemon may have to wait. */
#define DAEMON_PATIENCE_S 10

static json_t *ask_daemon(int socket, const char *op, struct error *err)
{
    AUTO_MESSAGE struct message request = {.body = json_pack("{ss}", "op", op)}, reply = {0};
    if (client_send(socket, &request, err) < 0 || client_receive(socket, &reply, err) < 0)
        return NULL;
    return TAKE(reply.body);
}

static void question_daemon(struct exam *exam)
{
    struct error *problem = &exam->daemon_problem;
    AUTO_CLOSE int socket = client_connect(&exam->instance, problem);
    if (socket < 0)
        return;
    struct timeval patience = {.tv_sec = exam->config->probe_deadline_s + DAEMON_PATIENCE_S};
    setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    exam->daemon = ask_daemon(socket, "daemon", problem);
    exam->status = exam->daemon ? ask_daemon(socket, "status", problem) : NULL;
    if (!exam->status)
        error_set(problem, ERROR_SYSTEM, "it is listening on %s, and does not answer",
                  exam->instance.socket_path);
}

static void keep_reading(struct node *node, void *context)
{
    ((struct exam *)context)->node = node;
}

/* The caller's own view, since the daemon may be another user's or an earlier library's. */
static int read_cards(struct exam *exam, struct error *err)
{
    const struct config *config = exam->config;
    struct event_base *base = event_base_new();
    if (!base)
        return error_set(err, ERROR_SYSTEM, "cannot make an event loop");
    struct probe *probe =
        probe_new(base, &exam->instance.host, config->probe_deadline_s * 1000, keep_reading, exam);
    probe_include_amd(probe, config->sysfs_root, config->device_folder);
    probe_ask_for_meters(probe);
    probe_read(probe);
    while (!exam->node)
        event_base_loop(base, EVLOOP_ONCE);
    probe_free(probe);
    event_base_free(base);

    AUTO_FAULT_LOG struct fault_log ledger = {0};
    struct fault_log_rules rules = {"gpulot", config->ignored_xids, config->ignored_xid_count};
    fault_log_review(&ledger, &rules, exam->node, clock_wall_ms());
    return 0;
}

int exam_open(struct exam *exam, struct error *err)
{
    *exam = (struct exam){.findings = json_array()};
    if (instance_find(&exam->instance, INSTANCE_AS_CONFIGURED, err) < 0)
        return -1;
    exam->config = config_read(exam->instance.config_file, &exam->config_problem);
    if (exam->config)
        exam->config_problem.kind = ERROR_NONE;
    else if (!(exam->config = config_parse("", err)))
        return -1;
    question_daemon(exam);
    return read_cards(exam, err);
}

void exam_close(struct exam *exam)
{
    instance_clear(&exam->instance);
    config_free(exam->config);
    json_decref(exam->daemon);
    json_decref(exam->status);
    node_free(exam->node);
    json_decref(exam->findings);
}

void exam_find(struct exam *exam, enum level level, const char *remedy, const char *format, ...)
{
    static const char *const levels[] = {"ok", "warning", "error"};
    AUTO_TEXT struct text message = {0};
    va_list arguments;
    va_start(arguments, format);
    text_addv(&message, format, arguments);
    va_end(arguments);
    json_array_append_new(exam->findings,
                          json_pack("{ss ss so so}", "check", exam->check, "level", levels[level],
                                    "message", json_from_bytes(text_get(&message)), "remedy",
                                    json_from_bytes(remedy)));
    exam->worst = MAX(exam->worst, level);
}

const json_t *exam_daemon_card(const struct exam *exam, const struct gpu *gpu)
{
    const json_t *cards = json_object_get(exam->status, "gpus");
    for (size_t i = 0; *gpu->uuid && i < json_array_size(cards); i++) {
        if (string_equal(json_get_string(json_array_get(cards, i), "uuid", ""), gpu->uuid))
            return json_array_get(cards, i);
    }
    return NULL;
}

void exam_perform(struct exam *exam)
{
    static const struct {
        const char *name;
        check_fn *perform;
    } checks[] = {
        {"config", doctor_config},
        {"driver", doctor_driver},
        {"cards", doctor_cards},
        {"persistence", doctor_persistence},
        {"permissions", doctor_permissions},
        {"daemon", doctor_daemon},
        {"cluster", doctor_cluster},
        {"cgroups", doctor_cgroups},
        {"managers", doctor_managers},
    };
    for (size_t i = 0; i < ARRAY_LEN(checks); i++) {
        size_t before = json_array_size(exam->findings);
        exam->check = checks[i].name;
        const char *all_well = checks[i].perform(exam);
        if (all_well && json_array_size(exam->findings) == before)
            exam_find(exam, LEVEL_OK, NULL, "%s", all_well);
    }
}
