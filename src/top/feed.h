/* feed.h - the host's status, polled from the daemon each second without blocking the keyboard. */
#pragma once
#include "api/session.h"
#include "base/map.h"
#include "base/units.h"

#define HISTORY_LENGTH 240
#define FEED_ROWS 150

struct feed {
    const struct instance *instance;
    json_t *host;  /* the reply to `watch`, or NULL until the first */
    char *problem; /* why `host` is out of date, or NULL */
    int socket;    /* -1 while there is no daemon */
    bool asking;
    int64_t asked_ms, sampled_ms;
    /* The rows that are wanted. */
    struct label array; /* whose members they are, or "" */
    size_t first_row;
    bool is_stale; /* they have changed since the last request */
    struct map histories;
};

/* Connects to the daemon, starting a private one if need be. Call feed_close even on failure. */
MUST_USE int feed_open(struct feed *feed, const struct instance *instance, struct error *err);
void feed_close(struct feed *feed);

/* Polls the daemon if a poll is due. Returns the milliseconds until the next call. */
int feed_advance(struct feed *feed);

/* Asks for other rows, at once if they differ. */
void feed_want_rows(struct feed *feed, const char *array, size_t first_row);
/* Call when the socket is readable. */
void feed_receive(struct feed *feed);

/* The card's load in each of the last HISTORY_LENGTH replies, oldest first, or UNKNOWN. */
const int8_t *feed_history(struct feed *feed, const json_t *card);
