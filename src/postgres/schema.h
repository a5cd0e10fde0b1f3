/* schema.h - a cluster's tables, and the one connection that may write its jobs. */
#pragma once
#include "postgres/postgres.h"

#define CLUSTER_FORMAT_VERSION 2

/* Returns 1 if it made them, and 0 if they were there and are now up to date. */
MUST_USE int schema_make(struct store *store, struct error *err);

/* The name that the cluster was given at random. NULL if the database has none, or one from a newer
 * release. The caller frees it. */
char *schema_cluster_id(struct store *store, struct error *err);

/* The advisory lock that the leader holds. */
#define LEADER_LOCK "1735421044, 1"

/* 1 if this connection now has that lock, for as long as it lasts; 0 if another has; or -1. */
MUST_USE int postgres_try_lock(struct store *store, struct error *err);

/* With the lock: brings the tables up to date, raises the epoch, and fences the store with it.
 * Returns the epoch, or -1. */
MUST_USE int64_t postgres_lead(struct store *store, const char *host, struct error *err);
