/* event_page.h - one page of the daemon's events, written as server-sent events. */
#pragma once
#include "web/backend.h"

struct event_query {
    const struct backend *backend;
    int64_t after;    /* an event's number; or UNKNOWN for no events, and only the latest number */
    int64_t since_ms; /* older events are left out */
    int64_t wait_ms;  /* for so long it looks again, while there is nothing new */
};

/* A worker_fn, whose input is a struct event_query. */
int event_page_fetch(const void *input, struct text *output, struct error *err);

struct event_page {
    int64_t after; /* where the next page begins */
    bool more;     /* the next page is ready */
    const char *text;
    size_t length;
};

/* Borrows from the worker's output. */
struct event_page event_page_read(const struct text *output);

/* How many bytes of the page's text are events up to number `after`. */
size_t event_page_skip(const struct event_page *page, int64_t after);
