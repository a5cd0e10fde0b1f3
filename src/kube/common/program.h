/* program.h - the event loop, options and settings that all gpulot-kube commands share. */
#pragma once
#include <event2/event.h>

#include "base/host.h"
#include "config/config.h"
#include "kube/common/option_values.h"

struct kube_program {
    struct event_base *base;
    const struct kube_options *options;
    const struct config *config;
    const struct host_identity *host;
    struct error failure; /* why it stopped, or ERROR_NONE */
    bool reload;          /* SIGHUP stopped it */
};

/* Runs the event loop until a signal or kube_program_stop. Returns -1 after a failure. */
MUST_USE int kube_program_run(struct kube_program *program, struct error *err);

/* `failure` is NULL, or of kind ERROR_NONE, if all is well. */
void kube_program_stop(struct kube_program *program, const struct error *failure);

/* After kube_program_run, runs the loop briefly until *done, so that final requests are sent. */
void kube_program_linger(struct kube_program *program, const bool *done);

static inline void kube_timer_set(struct event *timer, int64_t delay_ms)
{
    event_add(timer, &(struct timeval){delay_ms / 1000, delay_ms % 1000 * 1000});
}

/* Logs a recurring fault only when it changes, or ends with NULL. The caller frees *last. */
void kube_log_fault(char **last, const char *subject, const char *fault);
