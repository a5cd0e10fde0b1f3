/* head.h - the one process that holds a cluster's queue.
 *
 * It is the daemon's desk (daemon/desk) on another ground: its store is PostgreSQL, its callers are
 * far ones, and its jobs run as parts on the hosts. All that one step stores and says is one
 * transaction. At any failure of the database it exits, and the next head starts from the store. */
#pragma once
#include "daemon/ground.h"

struct head {
    struct daemon daemon; /* first, so that a daemon is its head */
    int64_t epoch;
    struct event *readable;
    struct map hosts_by_name;
    struct host_entry **hosts; /* by name */
    size_t host_count;
    struct map uids, names; /* who is who: each by the other */
    int64_t census_at_ms;
    bool orders_due;

    /* Left for the tick, so that a busy queue writes each once for many jobs. */
    json_t *to_forget; /* lists of tokens, by host */
    bool standings_due;
    json_t *backlog; /* as last sent, or NULL */

    struct error failure; /* of a write whose caller cannot fail */
};

static inline struct head *head_of(const struct daemon *d)
{
    return (struct head *)d;
}

extern const struct ground cluster_ground;

/* The ground's `post`. */
void head_post(struct daemon *d, const char *host, json_t *letter, const struct text *attachment);

/* Takes over `instance`. Returns 0 at once if another host leads. */
MUST_USE int head_run(struct instance *instance, struct error *err);
