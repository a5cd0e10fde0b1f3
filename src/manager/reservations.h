/* reservations.h - the reservations that have yet to end: who may use them, and their stored form.
 * reserve.c has the requests that make, list and remove them. */
#pragma once
#include "job/spec.h"
#include "manager/manager.h"

struct job;

#define RESERVATIONS_MAX 10000

/* A reservation, with what the queue need not know of it. */
struct booking {
    struct reservation reservation;
    uid_t owner;
    bool by_admin;
    char *project;        /* against whose limit on cards it counts, or NULL */
    struct strings users; /* names or uids; the owner may use it too */
    int64_t nonce;        /* of the request that made it, or 0 */
};

void booking_free(struct booking *booking);

/* NULL if there is none. */
struct booking *booking_find(const struct manager *m, int64_t id);

/* Fails with ERROR_NOT_FOUND. */
int no_such_reservation(const struct manager *m, int64_t id, struct error *err);

/* All of them, by rising id. The caller frees the list. */
struct booking **bookings_list(const struct manager *m, size_t *count);

MUST_USE int reservations_recover(struct manager *m, struct error *err);
void reservations_free(struct manager *m);

/* Gives it an id, stores it, and puts it on the timeline. On success it takes over `booking`. */
MUST_USE int reservations_add(struct manager *m, struct booking *booking, struct error *err);

/* Frees it. Its waiting jobs go on waiting as ordinary ones. */
MUST_USE int reservations_remove(struct manager *m, struct booking *booking, struct error *err);

/* Removes those that have ended. Call before a pass. */
void reservations_expire(struct manager *m);

/* Also stops the preemptible jobs on hosts whose maintenance is about to begin. */
void reservations_tick(struct manager *m);

/* Refuses a job that may not, or could not, run in the reservation that it names. A stored job
 * whose reservation has ended becomes an ordinary one. */
MUST_USE int reservation_admit(struct manager *m, struct rpc *rpc, struct job_spec *spec,
                               const struct request *request, struct error *err);

/* Sets the fields of an entry that waits, or is only supposed to, by the reservation with this id.
 * Returns when that begins, or 0 if there is none. */
int64_t reservation_apply(const struct manager *m, int64_t id, struct queue_entry *entry);
