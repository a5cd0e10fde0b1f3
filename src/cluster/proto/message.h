/* message.h - what a cluster's agents and its controller say to each other, through the database.
 *
 * Messages from one sender keep their order. They are lost only when a host's database proxy or the
 * controller is replaced. After either, the host says hello and repeats all that still holds.
 *
 * On the wire a message is a JSON object, a NUL, and an attachment. The hosts of one cluster may
 * run different releases, so kinds and keys may be added and never changed. Unknown ones are
 * ignored. */
#pragma once
#include "cluster/proto/node_report.h"
#include "job/attempt.h"
#include "job/backlog.h"
#include "job/launch.h"
#include "rpc/rpc.h"

/* The controller's address. */
#define TO_CONTROLLER ""

/* Room for the largest request and all that is said about it. */
#define CLUSTER_MSG_MAX_BYTES (4 * MESSAGE_MAX_BYTES)

#define WATCH_LASTS_MS 30000

/* Each comment names the fields of struct cluster_msg that the kind uses. */
enum cluster_msg_kind {
    MSG_UNKNOWN,

    /* From an agent to the controller. */
    MSG_HELLO,       /* report, stamp, history; statuses, of every job with no acknowledged end */
    MSG_NODE_REPORT, /* report */
    MSG_SAMPLE,      /* payload, whose body is as node/sample.h has it */
    MSG_STATUS,      /* statuses, with one entry */
    MSG_SUSPEND,     /* rpc_id, suspended: a waiting `gpulot run` was stopped or resumed */
    MSG_BYE,         /* the host's daemon has gone */

    /* From the controller to an agent. */
    MSG_WELCOME,     /* the hello has been read */
    MSG_BACKLOG,     /* backlog: for the metrics of the controller's own host */
    MSG_WATCH,       /* send samples for the next WATCH_LASTS_MS */
    MSG_DRAIN,       /* reason: the host was drained while it was unreachable */
    MSG_LAUNCH,      /* token, launch: take these cards and set their modes */
    MSG_START,       /* token, rendezvous: every host is ready */
    MSG_STOP,        /* token, reason, unbegun, preempted */
    MSG_WITHDRAW,    /* token: give it back if it still waits for MSG_START, and else leave it be */
    MSG_SIGNAL,      /* token, signals */
    MSG_RETIME,      /* token, time_limit_s */
    MSG_WARN_IDLE,   /* token, left_s */
    MSG_NOTIFY,      /* launch, with only its `job`: run this --notify command */
    MSG_ACK,         /* tokens: the ends of these attempts are stored */
    MSG_GET_HISTORY, /* history.after: say hello again, with the ends acknowledged since */

    /* Between any two. */
    MSG_RPC,    /* rpc_id, caller, forwarding, payload: a client's request */
    MSG_REPLY,  /* rpc_id, payload; a body with "forward" names the host to ask next */
    MSG_HANGUP, /* rpc_id: the client has gone */

    /* From a database proxy to its own agent. */
    MSG_CONNECTED, /* epoch, session_id, leader, address */

    MSG_KIND_COUNT,
};

/* How far the cluster's database had got. A host remembers the latest that it has heard of, and so
 * can tell a later controller that the database has gone back in time. Zero is none. */
struct cluster_stamp {
    int64_t time_ms; /* rises with every transaction that matters, and is never behind the clock */
    int64_t last_number;
};

/* One host's part of an attempt. */
struct node_launch {
    struct job_launch job;
    struct request *request; /* the whole job's */
    struct grant grant;      /* this host's */
    bool may_begin;          /* it need not wait for MSG_START */
    struct error damage;     /* of kind ERROR_NONE unless some of this could not be read */
};

/* One that is built to be sent borrows all that it points to. One that was decoded owns it. */
struct cluster_msg {
    enum cluster_msg_kind kind;

    /* An agent fills these. */
    const char *from;
    int64_t epoch;      /* of the controller that it is meant for */
    int64_t session_id; /* of its database proxy; a later proxy has a greater one */

    struct cluster_stamp stamp; /* the controller's; in a hello, the latest seen */
    struct {
        int64_t after; /* a stamp's time, or 0 if the statuses have no acknowledged ends */
        bool complete; /* the host has forgotten none since then */
    } history;

    const char *token, *rpc_id; /* "" where a decoded message has none */
    const char *reason;
    bool suspended;
    bool unbegun; /* the job has begun on no host, so this one only gives it back */
    bool preempted;
    int64_t time_limit_s, left_s;
    struct node_report *report;
    struct node_status *statuses;
    size_t status_count;
    struct backlog *backlog;
    struct node_launch *launch;
    struct rendezvous rendezvous;
    struct signal_log signals;
    struct strings tokens;
    struct caller caller;
    struct forwarding forwarding;
    struct message payload;
    const char *leader;
    const char *address; /* the host's, as the database sees it; or NULL */

    struct strings storage; /* the strings of a decoded message */
};

void cluster_msg_encode(const struct cluster_msg *msg, struct text *bytes);

/* One that cannot be read is MSG_UNKNOWN. */
void cluster_msg_decode(const struct text *bytes, struct cluster_msg *msg);

/* For a decoded message. */
void cluster_msg_clear(struct cluster_msg *msg);
#define AUTO_CLUSTER_MSG AUTO(cluster_msg_clear)
