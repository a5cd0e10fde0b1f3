/* agent.h - this host as one node of a cluster.
 *
 * The cluster's queue is in its controller. The agent forwards its clients' requests, reports its
 * cards, and runs the jobs that it is sent. It never waits for the database: a child process, the
 * database proxy, carries its messages. */
#pragma once
#include <sys/queue.h>

#include "cluster/agent/ledger.h"
#include "cluster/proto/message.h"
#include "node/local_node.h"

/* All of it is borrowed. */
struct agent_setup {
    struct event_base *events;
    const char *store_identity, *lineage;
    const char *instance_id; /* names this boot and this very state folder, and no copy of it */
};

struct agent {
    struct local_node *node;
    struct agent_setup setup;

    char *cluster_id; /* NULL unless the host has joined one; so are the next two */
    char *log_folder;
    struct proxy_client *proxy;

    int64_t epoch; /* of the controller that we write to, or 0 while none can be reached */
    int64_t session_id;
    bool welcomed; /* by that controller */
    bool hello_due;
    bool joining;      /* an administrator has just said that this is the host of its name */
    char outage[1024]; /* why none can be reached */
    int64_t outage_since_ms, proxy_failures;
    char *address; /* as the database sees us, or NULL */
    STAILQ_HEAD(, inbox_entry) inbox;

    struct map jobs; /* by token, until the controller has acknowledged the job's end */
    struct ledger ledger;
    int64_t ended_counts[JOB_STATE_COUNT];
    struct backlog *backlog; /* the cluster's, while its controller is on this host; or NULL */

    struct map forwarded; /* by rpc id */
    uint64_t rpc_id_base, rpc_count;
    TAILQ_HEAD(, question) questions;
    struct worker_pool *readers;

    struct node_report *reported; /* as last sent */
    int64_t reported_ms, scanned_at_ms, prune_at_ms;
    int64_t history_keep_s; /* the setting as last seen, or 0 */

    struct {
        int64_t until_ms, sent_ms; /* by the steady clock */
        json_t *sample;            /* as last sent, or NULL */
    } watch;
};

/* Takes up the cluster's jobs on this host, and starts the proxy if the host is a member. */
struct agent *agent_open(struct local_node *node, struct agent_setup setup, struct error *err);
void agent_close(struct agent *a);

/* Puts the host in this cluster, or in none if `cluster_id` is NULL, and connects anew. */
MUST_USE int agent_set_cluster(struct agent *a, const char *cluster_id, struct error *err);

/* While no controller can be reached, the message is dropped. */
void agent_send(struct agent *a, const char *host, struct cluster_msg msg);

/* Acts on the messages that have come. A launch waits for a fresh scan, with all behind it. */
void agent_read_messages(struct agent *a);

/* Passes what has been sent to the proxy. The store must have been synced. */
void agent_flush(struct agent *a);

/* Call twice a second. */
void agent_tick(struct agent *a);
