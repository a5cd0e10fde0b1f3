/* feed.h - the host as the daemon last described it, asked for again each second. Waiting for the
 * daemon never holds up the keys. */
#pragma once
#include "api/session.h"
#include "base/map.h"

#define HISTORY_LENGTH 240

struct feed {
    const struct instance *instance;
    json_t *host;  /* the reply to `watch`, or NULL until the first */
    char *problem; /* why that is out of date, or NULL */
    int socket;    /* -1 while there is no daemon */
    bool asking;
    int64_t asked_ms;
    struct map histories;
};

/* Reaches the daemon, starting a private one if need be. Call feed_close even if it fails. */
MUST_USE int feed_open(struct feed *feed, const struct instance *instance, struct error *err);
void feed_close(struct feed *feed);

/* Asks if that is due. Returns how long until it should be called again. */
int feed_advance(struct feed *feed);

/* Call when the socket is readable. */
void feed_receive(struct feed *feed);

/* The card's load in each of the last HISTORY_LENGTH replies, oldest first, or UNKNOWN. */
const int8_t *feed_history(struct feed *feed, const json_t *card);
