/* connection.h - the private state of a PostgreSQL store. */
#pragma once
#include <libpq-fe.h>

#include "base/map.h"
#include "postgres/postgres.h"
#include "store/database.h"

struct connection {
    struct store store;
    PGconn *conn;
    struct map statements;  /* from SQL to its name on the server */
    int unread;             /* commands sent whose results are yet to be read */
    int64_t epoch, version; /* that postgres_fence set, or 0 */
    bool in_transaction, notified;
    struct error failure;
};

extern const struct engine postgres_engine;

/* Marks the connection failed for good, with the message of `result`, or libpq's if it is NULL. */
int connection_fail(struct connection *c, const PGresult *result, struct error *err);
