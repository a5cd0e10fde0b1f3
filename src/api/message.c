#include "api/message.h"

#include <errno.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/alloc.h"

struct header {
    uint32_t body_bytes, attachment_bytes;
};

union control {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(MESSAGE_MAX_FDS * sizeof(int))];
};

static const char *const kind_names[] = {
    [ERROR_INVALID] = "invalid", [ERROR_NOT_FOUND] = "not_found", [ERROR_DENIED] = "denied",
    [ERROR_REFUSED] = "refused", [ERROR_BUSY] = "busy",           [ERROR_SYSTEM] = "system",
};

static void close_all(int *fds, size_t *count)
{
    while (*count)
        close(fds[--*count]);
}

void message_clear(struct message *message)
{
    json_decref(TAKE(message->body));
    text_clear(&message->attachment);
    close_all(message->fds, &message->fd_count);
}

void frame_clear(struct frame *frame)
{
    text_clear(&frame->bytes);
    frame->sent = 0;
    close_all(frame->fds, &frame->fd_count);
}

static int check_size(const struct frame *frame, size_t bytes, struct error *err)
{
    size_t most = frame->max_bytes ? frame->max_bytes : MESSAGE_MAX_BYTES;
    if (bytes <= most)
        return 0;
    return error_set(err, ERROR_INVALID, "a message of %zu bytes is over the limit of %zu MiB",
                     bytes, most >> 20);
}

int frame_pack(struct frame *frame, struct message *message, struct error *err)
{
    AUTO_FREE char *body = json_compact(message->body);
    size_t body_bytes = strlen(body);
    if (check_size(frame, body_bytes + message->attachment.length, err) < 0)
        return -1;
    struct header header = {(uint32_t)body_bytes, (uint32_t)message->attachment.length};
    if (message->fd_count) {
        close_all(frame->fds, &frame->fd_count);
        memcpy(frame->fds, message->fds, sizeof frame->fds);
        frame->fd_count = message->fd_count;
        frame->fds_at = frame->bytes.length;
        message->fd_count = 0;
    }
    text_add_bytes(&frame->bytes, &header, sizeof header);
    text_add_bytes(&frame->bytes, body, body_bytes);
    text_add_bytes(&frame->bytes, message->attachment.data, message->attachment.length);
    return 0;
}

int frame_send(struct frame *frame, int socket, struct error *err)
{
    while (frame->sent < frame->bytes.length) {
        struct iovec rest = {frame->bytes.data + frame->sent, frame->bytes.length - frame->sent};
        struct msghdr packet = {.msg_iov = &rest, .msg_iovlen = 1};
        union control control = {0};
        bool with_fds = frame->fd_count && frame->sent == frame->fds_at;
        if (frame->fd_count && !with_fds)
            rest.iov_len = frame->fds_at - frame->sent;
        if (with_fds) {
            size_t size = frame->fd_count * sizeof(int);
            control.header = (struct cmsghdr){
                .cmsg_len = CMSG_LEN(size), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
            memcpy(CMSG_DATA(&control.header), frame->fds, size);
            packet.msg_control = &control;
            packet.msg_controllen = CMSG_SPACE(size);
        }
        ssize_t sent = TEMP_FAILURE_RETRY(sendmsg(socket, &packet, MSG_NOSIGNAL));
        if (sent < 0)
            return errno == EAGAIN ? 0 : error_errno(err, errno, "cannot send");
        frame->sent += (size_t)sent;
        if (with_fds)
            close_all(frame->fds, &frame->fd_count);
    }
    frame_clear(frame);
    return 1;
}

static int keep_fds(struct frame *frame, const struct msghdr *packet, struct error *err)
{
    const struct cmsghdr *header = CMSG_FIRSTHDR(packet);
    if (header && header->cmsg_level == SOL_SOCKET && header->cmsg_type == SCM_RIGHTS) {
        close_all(frame->fds, &frame->fd_count);
        frame->fd_count = (header->cmsg_len - CMSG_LEN(0)) / sizeof(int);
        memcpy(frame->fds, CMSG_DATA(header), frame->fd_count * sizeof(int));
    }
    if (packet->msg_flags & MSG_CTRUNC)
        return error_set(err, ERROR_SYSTEM, "too many open files to receive a message");
    return 0;
}

/* Reads until the frame has `length` bytes, and never past them: the next frame's descriptors must
 * stay with it. With `with_fds` false the kernel drops any that come. */
static int fill(struct frame *frame, int socket, size_t length, bool with_fds, struct error *err)
{
    while (frame->bytes.length < length) {
        char chunk[16384];
        union control control;
        struct iovec room = {chunk, MIN(sizeof chunk, length - frame->bytes.length)};
        struct msghdr packet = {.msg_iov = &room,
                                .msg_iovlen = 1,
                                .msg_control = &control,
                                .msg_controllen = with_fds ? sizeof control : 0};
        ssize_t got = TEMP_FAILURE_RETRY(recvmsg(socket, &packet, MSG_CMSG_CLOEXEC));
        if (got < 0)
            return errno == EAGAIN ? 0 : error_errno(err, errno, "cannot receive");
        if (got == 0)
            return error_set(err, ERROR_CLOSED, "the connection was closed");
        if (keep_fds(frame, &packet, err) < 0)
            return -1;
        text_add_bytes(&frame->bytes, chunk, (size_t)got);
    }
    return 1;
}

static int receive(struct frame *frame, int socket, bool from_daemon, struct message *message,
                   struct error *err)
{
    struct header header;
    int filled = fill(frame, socket, sizeof header, from_daemon, err);
    if (filled <= 0)
        return filled;
    memcpy(&header, text_get(&frame->bytes), sizeof header);
    size_t size = (size_t)header.body_bytes + header.attachment_bytes;
    if (check_size(frame, size, err) < 0)
        return -1;
    filled = fill(frame, socket, sizeof header + size, from_daemon, err);
    if (filled <= 0)
        return filled;

    const char *body = frame->bytes.data + sizeof header;
    if (!from_daemon && json_check_size(body, header.body_bytes, err) < 0)
        return error_wrap(err, "a message");
    json_error_t problem = {.text = "not an object"};
    message->body = json_loadb(body, header.body_bytes, 0, &problem);
    if (!json_is_object(message->body))
        return error_set(err, ERROR_INVALID, "a message is not a JSON object: %s", problem.text);
    if (header.attachment_bytes)
        text_add_bytes(&message->attachment, body + header.body_bytes, header.attachment_bytes);
    memcpy(message->fds, frame->fds, sizeof message->fds);
    message->fd_count = frame->fd_count;
    message->frame_bytes = frame->bytes.length;
    frame->fd_count = 0;
    frame_clear(frame);
    return 1;
}

int frame_receive(struct frame *frame, int socket, struct message *message, struct error *err)
{
    return receive(frame, socket, false, message, err);
}

int message_send(int socket, struct message *message, struct error *err)
{
    AUTO_FRAME struct frame frame = {0};
    if (frame_pack(&frame, message, err) < 0)
        return -1;
    int sent = frame_send(&frame, socket, err);
    return sent == 0 ? error_set(err, ERROR_BUSY, "the other end is not reading") : MIN(sent, 0);
}

int message_receive(int socket, struct message *message, struct error *err)
{
    AUTO_FRAME struct frame frame = {0};
    int received = receive(&frame, socket, true, message, err);
    return received == 0 ? error_set(err, ERROR_BUSY, "no answer came") : MIN(received, 0);
}

void body_needs_steering(json_t *body)
{
    json_object_set_new(body, "api", json_integer(API_VERSION_STEERING));
}

void body_add_nonce(json_t *body)
{
    uint64_t nonce;
    if (getrandom(&nonce, sizeof nonce, 0) == sizeof nonce)
        json_object_set_new(body, "nonce", json_integer((json_int_t)(nonce >> 1)));
}

bool request_makes_job(const json_t *body)
{
    const char *op = json_get_string(body, "op", "");
    return string_equal(op, "submit") || string_equal(op, "run") || string_equal(op, "retry");
}

json_t *error_to_json(const struct error *err)
{
    const char *kind = kind_names[err->kind] ? kind_names[err->kind] : kind_names[ERROR_SYSTEM];
    return json_pack("{so ss}", "error", json_from_bytes(err->text), "kind", kind);
}

int error_from_json(const json_t *body, struct error *err)
{
    AUTO_FREE char *text = json_get_bytes(body, "error");
    if (!text)
        return 0;
    int kind = string_index(kind_names, ARRAY_LEN(kind_names), json_get_string(body, "kind", ""));
    return error_set(err, kind < 0 ? ERROR_SYSTEM : (enum error_kind)kind, "%s", text);
}
