/* user_db.h - the system's user and group database, which may be a slow server on the network.
 *
 * No call here waits. Each gives what is known, and starts a look-up in a worker if that is missing
 * or old. Answers expire. A failure never replaces an answer, and is not taken for one. Times are
 * by clock_steady_ms. */
#pragma once
#include <event2/event.h>
#include <sys/types.h>

#include "base/units.h"

struct user_account {
    /* ERROR_NOT_FOUND if the database has no such user. Any other kind means that it could not
     * say. With either, the rest is unset. */
    struct error failure;
    bool was_found; /* before the failure */
    uid_t uid;
    gid_t gid;
    struct label name;
    gid_t *groups;
    size_t group_count;
};

/* `on_change` is called from the loop when a look-up has ended, or has become slow. */
struct user_db *user_db_new(struct event_base *events, void (*on_change)(void *context),
                            void *context);
void user_db_free(struct user_db *db);

/* Sets *name to the user's last known name, or to the uid's digits. Returns false if the database
 * has yet to say whether the user has a name. */
bool user_db_name(struct user_db *db, uid_t uid, struct label *name);

/* Whether the user's name is known, or a look-up begun since `since_ms` has not found it. */
bool user_db_has_tried_name(struct user_db *db, uid_t uid, int64_t since_ms);

/* Sets *gid, to UNKNOWN if no such group is known. In that case it returns false until a look-up
 * begun since `since_ms` has ended. */
bool user_db_group(struct user_db *db, const char *name, int64_t since_ms, int64_t *gid);

/* The result of a look-up begun since `since_ms`, or NULL until there is one. It is valid until the
 * loop next runs. */
const struct user_account *user_db_account(struct user_db *db, uid_t uid, int64_t since_ms);
const struct user_account *user_db_account_named(struct user_db *db, const char *name,
                                                 int64_t since_ms);

/* Counts the times that user_db_name gave digits because its first look-up had not ended. */
int64_t user_db_misses(const struct user_db *db);

/* Whether a look-up has taken so long that nobody should wait for a name only to show it. */
bool user_db_is_slow(const struct user_db *db);
