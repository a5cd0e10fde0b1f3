/* schema.h - a cluster's tables, and the one connection that may write its jobs. */
#pragma once
#include "postgres/postgres.h"

/* A release refuses a database of a later format. So the format rises only with a migration that
 * earlier releases cannot work beside, and a cluster can be upgraded one host at a time. */
#define CLUSTER_FORMAT_VERSION 1

/* Returns 1 if it created the tables, and 0 if they existed and are now up to date. */
MUST_USE int schema_make(struct store *store, struct error *err);

/* The cluster's random id, which the caller frees. NULL if the database has no cluster, or has a
 * newer release's. */
char *schema_cluster_id(struct store *store, struct error *err);

/* The advisory lock that the controller holds. */
#define LEADER_LOCK "1735421044, 1"

/* 1 if this connection now holds LEADER_LOCK until it closes; 0 if another holds it; or -1. */
MUST_USE int postgres_try_lock(struct store *store, struct error *err);

/* What has become of the database since the last controller took over. In rising order of doubt. */
enum continuity {
    DATABASE_SAME,
    DATABASE_RESTARTED, /* or so it looks: a synchronous replica, or a copy of its files */
    DATABASE_REPLACED,  /* by a dump, an earlier point in time, or a replica that may have lagged */
};

/* Call with LEADER_LOCK held. Migrates the tables, raises the epoch, and fences the store with the
 * new epoch. Returns the epoch, or -1. */
MUST_USE int64_t postgres_lead(struct store *store, const char *host, enum continuity *continuity,
                               struct error *err);

/* Until this is stored, each later controller is given the same doubt. */
MUST_USE int postgres_note_checked(struct store *store, struct error *err);
