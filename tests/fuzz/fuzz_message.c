/* What programs send each other and keep on disk: a frame as it reaches the daemon, the request in
 * it, and stored grants, ledgers, known GPUs, layouts and job records. Each must read back. */
#include <sys/socket.h>

#include "api/message.h"
#include "base/environment.h"
#include "base/file.h"
#include "fuzz.h"
#include "health/fault_log.h"
#include "inventory/known_gpus.h"
#include "inventory/node_json.h"
#include "launch/status_file.h"
#include "nomad/layout.h"
#include "request/flags.h"
#include "request/grant_json.h"
#include "request/request_json.h"

/* A socket holds at least this much, so one thread can be both ends. */
#define SOCKET_BYTES 16384

/* The frame arrives in two parts, split at `first`. */
static int receive(const void *bytes, size_t length, size_t first, struct message *message)
{
    int ends[2];
    CHECK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) == 0);
    AUTO_CLOSE int client = ends[0], daemon = ends[1];
    AUTO_FRAME struct frame frame = {0};
    struct error err = {0};
    CHECK(fd_write_all(client, bytes, first, &err) == 0);
    int whole = frame_receive(&frame, daemon, message, &err);
    if (whole == 0) {
        CHECK(fd_write_all(client, (const char *)bytes + first, length - first, &err) == 0);
        fd_close(&client);
        whole = frame_receive(&frame, daemon, message, &err);
    }
    return accepted(whole > 0, &err) ? 0 : -1;
}

static void try_request(const json_t *json, struct error *err)
{
    AUTO_REQUEST struct request *request = request_from_json(json, err);
    if (!accepted(request, err))
        return;
    AUTO_TEXT struct text description = {0};
    request_describe(request, &description);
    AUTO_JSON json_t *stored = request_to_json(request);
    AUTO_REQUEST struct request *again = request_from_json(stored, err);
    CHECK(again);
    check_same_json(TAKE(stored), request_to_json(again));
}

static void try_frame(const uint8_t *bytes, size_t length, struct error *err)
{
    AUTO_MESSAGE struct message message = {0}, again = {0};
    if (length > SOCKET_BYTES || receive(bytes, length, length ? *bytes % length : 0, &message) < 0)
        return;
    CHECK(json_is_object(message.body) && message.frame_bytes <= length);
    try_request(json_object_get(message.body, "request"), err);
    if (error_from_json(message.body, err) < 0)
        CHECK(err->kind != ERROR_NONE);

    AUTO_FRAME struct frame frame = {0};
    CHECK(frame_pack(&frame, &message, err) == 0);
    CHECK(receive(frame.bytes.data, frame.bytes.length, 0, &again) == 0);
    CHECK(json_equal(message.body, again.body));
    CHECK(again.attachment.length == message.attachment.length);

    AUTO_STRINGS struct strings changes = {0};
    strings_add(&changes, "PATH");
    strings_add(&changes, "GPULOT_GPUS=ours");
    environment_change(&again.attachment, &changes);
    CHECK(!environment_get(&again.attachment, "PATH"));
    check_same(environment_get(&again.attachment, "GPULOT_GPUS"), "ours");
}

static void try_grant(const json_t *json, struct error *err)
{
    AUTO_GRANT struct grant grant = {0}, again = {0};
    if (!accepted(grant_from_json(json, &grant, err) == 0, err)) {
        CHECK(!grant.task_count && !grant.gpu_count);
        return;
    }
    AUTO_JSON json_t *stored = grant_to_json(&grant);
    CHECK(grant_from_json(stored, &again, err) == 0);
    check_same_json(TAKE(stored), grant_to_json(&again));
}

static void try_fault_log(const json_t *json, struct error *err)
{
    AUTO_FAULT_LOG struct fault_log log = {0}, again = {0};
    if (!accepted(fault_log_from_json(&log, json, "boot", err) == 0, err))
        return;
    AUTO_JSON json_t *stored = fault_log_to_json(&log, "boot");
    CHECK(fault_log_from_json(&again, stored, "boot", err) == 0);
    check_same_json(TAKE(stored), fault_log_to_json(&again, "boot"));
}

static void try_layout(json_t *json, struct error *err)
{
    AUTO(layout_clear) struct layout layout = {0}, again = {0};
    if (!accepted(layout_from_json(json, &layout, err) == 0, err))
        return;
    AUTO_JSON json_t *stored = layout_to_json(&layout);
    CHECK(layout_from_json(stored, &again, err) == 0);
    check_same_json(TAKE(stored), layout_to_json(&again));
}

static void try_known_gpus(const json_t *json)
{
    struct node *node = known_gpus_from_json(json, false);
    if (!node)
        return;
    AUTO_JSON json_t *stored = known_gpus_to_json(node), *shown = node_to_json(node);
    struct node *again = known_gpus_from_json(stored, false);
    CHECK(shown && again && known_gpus_digest(again) == known_gpus_digest(node));
    check_same_json(TAKE(stored), known_gpus_to_json(again));
    node_free(again);
    node_free(node);
}

/* A job's owner can write in its status file, and the daemon signals the pids that it finds there.
 */
static void try_offer(const json_t *json)
{
    struct node *node = node_from_offer(json);
    if (!node)
        return;
    AUTO_JSON json_t *written = node_to_offer(node);
    struct node *again = node_from_offer(written);
    CHECK(again && again->gpu_count == node->gpu_count);
    node_free(again);
    node_free(node);
}

static void try_status_file(const uint8_t *bytes, size_t length)
{
    AUTO_FILE struct fuzz_file file = fuzz_file_make(bytes, length);
    struct status_file status;
    status_file_read_fd(file.fd, &status);
    CHECK(status.command.pid >= 0 && status.supervisor.pid >= 0 && status.cause <= END_UNWATCHED);
    CHECK(status_file_exit_code(&status) >= 0 && status_file_exit_code(&status) <= 255);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    struct error err = {0};
    try_frame(bytes, length, &err);
    try_status_file(bytes, length);
    AUTO_JSON json_t *json = json_loadb((const char *)bytes, length, 0, NULL);
    if (json) {
        try_request(json, &err);
        try_grant(json, &err);
        try_fault_log(json, &err);
        try_layout(json, &err);
        try_known_gpus(json);
        try_offer(json);
    }
    return 0;
}
