#include "launch/request.h"

#include "base/alloc.h"
#include "base/file.h"

void launch_request_clear(struct launch_request *request)
{
    strings_clear(&request->variables);
    json_decref(request->manifest);
    text_clear(&request->environment);
    for (size_t i = 0; i < request->fd_count; i++)
        fd_close(&request->fds[i]);
    strings_clear(&request->argv);
    process_attrs_clear(&request->attrs);
    credential_clear(&request->credential);
    strings_clear(&request->cgroup_files);
    free(request->log);
    free(request->folder);
    free(request->output);
    free(request->error);
    *request = (struct launch_request){0};
}

void launch_request_encode(struct launch_request *request, struct message *message)
{
    message->body = json_pack(
        "{ss so sI sI sb sO* sb sb so so* so* so so so so}", "id", request->id.text, "variables",
        json_from_strings(&request->variables), "time_limit_s", (json_int_t)request->time_limit_s,
        "grace_s", (json_int_t)request->grace_s, "report_always", request->report_always,
        "manifest", request->manifest, "join", request->joins_cgroup, "spans", request->multi_node,
        "argv", json_from_strings(&request->argv), "caller", process_attrs_to_json(&request->attrs),
        "user", credential_to_json(&request->credential), "cgroups",
        json_from_strings(&request->cgroup_files), "log", json_from_bytes(request->log), "output",
        json_from_bytes(request->output), "error", json_from_bytes(request->error));
    json_object_update_new(
        message->body,
        json_pack("{si si sI sI si sb sb sb so}", "warning_signal", request->warning.signal.number,
                  "warning_target", request->warning.signal.target, "warning_lead_s",
                  (json_int_t)request->warning.lead_s, "max_log_mib",
                  (json_int_t)request->max_log_mib, "attempt", request->attempt, "makes_folders",
                  request->makes_folders, "is_line", request->is_line, "is_notice",
                  request->is_notice, "folder", json_from_bytes(request->folder)));
    message->attachment = request->environment;
    memcpy(message->fds, request->fds, sizeof message->fds);
    message->fd_count = request->fd_count;
    request->environment = (struct text){0};
    request->fd_count = 0;
}

void launch_request_decode(struct message *message, struct launch_request *request)
{
    const json_t *body = message->body;
    *request = (struct launch_request){
        .time_limit_s = json_get_integer(body, "time_limit_s", 0),
        .grace_s = json_get_integer(body, "grace_s", 0),
        .report_always = json_get_bool(body, "report_always"),
        .manifest = json_incref(json_object_get(body, "manifest")),
        .environment = message->attachment,
        .fd_count = message->fd_count,
        .joins_cgroup = json_get_bool(body, "join"),
        .multi_node = json_get_bool(body, "spans"),
        .log = json_get_bytes(body, "log"),
        .output = json_get_bytes(body, "output"),
        .error = json_get_bytes(body, "error"),
        .warning.lead_s = json_get_integer(body, "warning_lead_s", 0),
        .folder = json_get_bytes(body, "folder"),
        .max_log_mib = json_get_integer(body, "max_log_mib", 0),
        .attempt = (int)json_get_integer(body, "attempt", 1),
        .makes_folders = json_get_bool(body, "makes_folders"),
        .is_line = json_get_bool(body, "is_line"),
        .is_notice = json_get_bool(body, "is_notice"),
        .copier = -1,
    };
    JSON_COPY_BYTES(request->id.text, body, "id");
    IGNORE(
        job_signal_read(&request->warning.signal, body, "warning_signal", "warning_target", NULL));
    json_to_strings(json_object_get(body, "variables"), &request->variables);
    json_to_strings(json_object_get(body, "argv"), &request->argv);
    json_to_strings(json_object_get(body, "cgroups"), &request->cgroup_files);
    process_attrs_from_json(&request->attrs, json_object_get(body, "caller"));
    credential_from_json(&request->credential, json_object_get(body, "user"));
    memcpy(request->fds, message->fds, sizeof request->fds);
    message->attachment = (struct text){0};
    message->fd_count = 0;
}
