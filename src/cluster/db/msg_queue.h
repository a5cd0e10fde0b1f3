/* msg_queue.h - the cluster's messages in the database.
 *
 * A notification only says that there are messages, since anyone who can connect may send and hear
 * one. An empty message tells a proxy that there is a new controller. */
#pragma once
#include "api/instance.h"
#include "store/database.h"

/* Connects with the host's membership, and checks that the cluster is the one that it joined. */
struct store *msg_queue_connect(const struct instance *instance, const char *role,
                                struct error *err);

/* From now on postgres_notified tells of messages for this host, or for TO_CONTROLLER. Throws away
 * those that are there. */
MUST_USE int msg_queue_listen(struct store *store, const char *recipient, struct error *err);
MUST_USE int msg_queue_discard(struct store *store, const char *recipient, struct error *err);

/* The message arrives once the store is synced. */
MUST_USE int msg_queue_send(struct store *store, const char *recipient, const struct text *bytes,
                            struct error *err);

/* Removes the recipient's messages, and visits them oldest first. Takes none if a session later
 * than `session_id` has claimed the recipient's name. */
MUST_USE int msg_queue_take(struct store *store, const char *recipient, int64_t session_id,
                            void (*visit)(const struct text *bytes, void *context), void *context,
                            struct error *err);
