/* hook.h - the site's command for each job's end and each change in a card's health.
 *
 * One runs at a time, in the order of the events, and the daemon never waits for it. */
#pragma once
#include "daemon/daemon.h"

struct hook_counts {
    int64_t run, failed, dropped;
};

struct hooks *hooks_new(void);
void hooks_free(struct hooks *hooks);

/* Takes up the health that an earlier daemon last told of. */
MUST_USE int hooks_recover(struct daemon *d, struct error *err);

void hooks_note_end(struct daemon *d, struct job_id id);

/* Notices changes of health, sees to the command that runs, and starts the next. */
void hooks_step(struct daemon *d);

bool hooks_have_work(const struct hooks *hooks);
struct hook_counts hooks_counts(const struct hooks *hooks);
