/* message.h - what clients, the daemon and supervisors send each other over Unix sockets.
 *
 * A frame is two 32-bit lengths, a JSON object, and an attachment of raw bytes. Descriptors ride on
 * its first byte. daemon/dispatch.c lists the operations. */
#pragma once
#include "base/error.h"
#include "base/json.h"
#include "base/text.h"

/* Keys and operations may be added within a version. A daemon serves every version up to its own,
 * since a supervisor can be weeks older than it. */
#define API_VERSION 2
/* A request has the lowest version that will do, since a daemon ignores keys that it does not know.
 * This one brought retries, preemption, grids, selectors and the like. */
#define API_VERSION_STEERING 2

#define MESSAGE_MAX_BYTES (16U << 20)
#define MESSAGE_MAX_FDS 80

/* Zero is the empty message. It owns its body and its descriptors. */
struct message {
    json_t *body;
    struct text attachment; /* an environment, as NUL-ended strings */
    int fds[MESSAGE_MAX_FDS];
    size_t fd_count;
    size_t frame_bytes; /* of one that was received */
};

void message_clear(struct message *message);
#define AUTO_MESSAGE AUTO(message_clear)

/* A frame on its way in or out. Zero is an empty one. */
struct frame {
    struct text bytes;
    size_t sent;
    size_t max_bytes; /* of one message, or 0 for MESSAGE_MAX_BYTES */
    size_t fds_at;    /* the byte on which the descriptors ride */
    int fds[MESSAGE_MAX_FDS];
    size_t fd_count;
};

void frame_clear(struct frame *frame);
#define AUTO_FRAME AUTO(frame_clear)

/* Appends `message`, and takes its descriptors. Only one unsent message may have any. */
MUST_USE int frame_pack(struct frame *frame, struct message *message, struct error *err);

/* These two return 1 when the frame is whole, 0 if the socket would block, and -1 on failure, which
 * is ERROR_CLOSED if the other end has gone. A whole frame is left empty. The daemon receives with
 * this one, which refuses descriptors, and a body that json_check_size does. */
MUST_USE int frame_send(struct frame *frame, int socket, struct error *err);
MUST_USE int frame_receive(struct frame *frame, int socket, struct message *message,
                           struct error *err);

/* For a blocking socket. */
MUST_USE int message_send(int socket, struct message *message, struct error *err);
MUST_USE int message_receive(int socket, struct message *message, struct error *err);

/* Has a daemon that is too old refuse the request, where it would ignore some of its keys. */
void body_needs_steering(json_t *body);

/* Lets the daemon tell that a request which is sent again has been performed. */
void body_add_nonce(json_t *body);

/* Whether the request, if it was performed, has made a new job. */
bool request_makes_job(const json_t *body);

/* A failure as a reply's body, and back. The second returns 0 if `body` is no failure. */
json_t *error_to_json(const struct error *err);
MUST_USE int error_from_json(const json_t *body, struct error *err);
