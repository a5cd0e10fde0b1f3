/* hook.h - runs the configured command for each job's end and each change in a card's health.
 *
 * One command runs at a time, in the order of the events, and the daemon never waits for it. */
#pragma once
#include "manager/manager.h"

struct event_base;

struct hook_counts {
    int64_t run, failed, dropped;
};

/* Listens to the manager's events. The arguments are borrowed. */
struct hook *hook_new(struct event_base *events, struct manager *manager, const char *host);
void hook_free(struct hook *hook);

/* Takes up the health that an earlier daemon last told of. */
MUST_USE int hook_recover(struct hook *hook, struct error *err);

/* Notices changes in the health of `inventory`, which may be NULL. Follows the command that runs,
 * and starts the next. */
void hook_step(struct hook *hook, const struct node *inventory);

bool hook_has_work(const struct hook *hook);
struct hook_counts hook_counts(const struct hook *hook);
