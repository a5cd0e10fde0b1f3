/* member.h - this host as one of a cluster.
 *
 * The cluster's queue is in its head (src/cluster). This daemon passes its clients' requests on,
 * offers its cards, and runs the parts of jobs that it is given. It never waits for the database: a
 * child, the link, carries its letters. */
#pragma once
#include "daemon/letter.h"
#include "daemon/server.h"

struct member {
    char *cluster_id; /* NULL unless the host has joined one; so is the next */
    char *log_folder;
    struct line *line;
    int64_t epoch;       /* of the head that we write to, or 0 while there is no link to one */
    int64_t line_number; /* which the database gave our link */
    bool welcomed;       /* by that head */
    bool hello_due;
    char away[1024]; /* why there is no link */
    int64_t away_since_ms, link_failures;
    char *address;   /* as the database sees us, or NULL */
    json_t *backlog; /* the cluster's (desk/backlog.h), while this host schedules; or NULL */
    STAILQ_HEAD(, arrival) inbox;

    struct map reports; /* by token: the latest on each part, until the head says to forget it */
    struct map errands; /* by ticket */
    uint64_t ticket_base, ticket_count;
    json_t *offered; /* as last sent */
    int64_t offered_ms, read_at_ms, prune_at_ms;
    TAILQ_HEAD(, question) questions;
};

/* Starts the link if the host has joined a cluster. */
MUST_USE int member_open(struct daemon *d, struct error *err);
void member_close(struct daemon *d);

/* Makes the host a member of this cluster, or of none if `cluster_id` is NULL, and links it anew.
 */
MUST_USE int member_belong(struct daemon *d, const char *cluster_id, struct error *err);

/* Whether `id` is the cluster's, and not of this host's own history. */
static inline bool member_has_id(const struct daemon *d, struct job_id id)
{
    return d->member->cluster_id && id.number >= CLUSTER_FIRST_NUMBER;
}

/* The ground's `post`. With no link the letter is dropped. */
void member_post(struct daemon *d, const char *host, json_t *letter, const struct text *attachment);

/* Acts on those that have come. An order waits, with all behind it, for a fresh reading. */
void member_read_letters(struct daemon *d);

/* Sends what has been posted. The store must have been synced. */
void member_flush(struct daemon *d);
void member_tick(struct daemon *d);
