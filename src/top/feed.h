/* feed.h - the host's status, polled from the daemon each second without blocking the keyboard. */
#pragma once
#include "api/session.h"
#include "base/map.h"

#define HISTORY_LENGTH 240

struct feed {
    const struct instance *instance;
    json_t *host;  /* the reply to `watch`, or NULL until the first */
    char *problem; /* why `host` is out of date, or NULL */
    int socket;    /* -1 while there is no daemon */
    bool asking;
    int64_t asked_ms;
    struct map histories;
};

/* Connects to the daemon, starting a private one if need be. Call feed_close even on failure. */
MUST_USE int feed_open(struct feed *feed, const struct instance *instance, struct error *err);
void feed_close(struct feed *feed);

/* Polls the daemon if a poll is due. Returns the milliseconds until the next call. */
int feed_advance(struct feed *feed);

/* Call when the socket is readable. */
void feed_receive(struct feed *feed);

/* The card's load in each of the last HISTORY_LENGTH replies, oldest first, or UNKNOWN. */
const int8_t *feed_history(struct feed *feed, const json_t *card);
