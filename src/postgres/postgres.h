/* postgres.h - a cluster's store, in PostgreSQL. Every call blocks.
 *
 * Writes are sent without waiting for their results, so a failure may show at a later call, and at
 * store_sync at the latest. After a failure, every call fails with the same message. */
#pragma once
#include "base/json.h"
#include "store/store.h"

/* Parses a URL, or libpq's KEY=VALUE form, into an object of libpq's keywords. Errors never quote
 * `url`, since it may hold a password. */
json_t *postgres_parse(const char *url, struct error *err);

/* `role` names the connection in pg_stat_activity. The result takes queries (store/database.h), but
 * is a store only after postgres_lead. */
struct store *postgres_connect(const json_t *credential, const char *role, struct error *err);

/* The keywords that would reopen this connection without the environment or a password file. */
json_t *postgres_credential(const struct store *store);

/* Our local address, or NULL if other hosts could not reach it. The caller frees it. */
char *postgres_own_address(const struct store *store);

/* Runs statements that have no parameters, at once. */
MUST_USE int postgres_script(struct store *store, const char *sql, struct error *err);

/* Readable when a notification may have come. */
int postgres_fd(const struct store *store);

/* 1 if a notification has come since the last call, else 0; -1 if the connection has failed. */
MUST_USE int postgres_notified(struct store *store, struct error *err);

/* Whether a notification was read along with a result, so that postgres_fd will not signal it. */
bool postgres_has_notification(struct store *store);

/* Groups later writes into one transaction for each store_sync. A transaction fails unless the
 * cluster's row has this epoch and version. A restore from a dump gives every row a new version. */
void postgres_fence(struct store *store, int64_t epoch, int64_t version);

/* Begins such a transaction, unless one is open. Either way the server hears from us. */
MUST_USE int postgres_check_fence(struct store *store, struct error *err);
