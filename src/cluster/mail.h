/* mail.h - letters in the database, and who is there to read them.
 *
 * A notification only says that there is mail, since anyone who can connect may send and hear one.
 * An empty letter tells a link that there is a new head. */
#pragma once
#include "api/instance.h"
#include "base/strings.h"
#include "postgres/postgres.h"

/* After so long without a beat, a host is silent. */
#define SILENT_AFTER_S 10

/* Connects with the instance's credential, and checks that the cluster is still the one that it
 * joined.
 */
struct store *mail_connect(const struct instance *instance, const char *role, struct error *err);

/* From now on postgres_notified tells of mail for this host, or for TO_HEAD. Throws away what is
 * there. */
MUST_USE int mail_listen(struct store *store, const char *recipient, struct error *err);

MUST_USE int mail_discard(struct store *store, const char *recipient, struct error *err);

/* It arrives, and `sealed` is no longer needed, once the store is synced. */
MUST_USE int mail_send(struct store *store, const char *recipient, const struct text *sealed,
                       struct error *err);

/* Removes the recipient's letters, and visits them oldest first. Takes none if a link later than
 * `line` has claimed its name. */
MUST_USE int mail_take(struct store *store, const char *recipient, int64_t line,
                       void (*visit)(const struct text *sealed, void *context), void *context,
                       struct error *err);

/* Claims the host's name for this store and this connection, and returns the number of the latter.
 * Fails if another store has the name. */
MUST_USE int64_t presence_claim(struct store *store, const char *host, const char *identity,
                                struct error *err);

struct presence {
    bool claimed; /* the name is still this connection's */
    int64_t epoch;
    char leader[HOST_NAME_SIZE]; /* "" if there is none now */
};

/* Says that the host is there. */
MUST_USE int presence_beat(struct store *store, const char *host, int64_t line,
                           struct presence *presence, struct error *err);

/* Makes it silent at once. */
MUST_USE int presence_end(struct store *store, const char *host, int64_t line, struct error *err);

/* Adds the hosts that are not silent. */
MUST_USE int presence_list(struct store *store, struct strings *hosts, struct error *err);

/* Frees its name. */
MUST_USE int presence_remove(struct store *store, const char *host, struct error *err);
