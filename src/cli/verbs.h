/* verbs.h - what `gpulot VERB` does. */
#pragma once
#include "api/session.h"
#include "base/program.h"
#include "request/flags.h"

/* Returns the exit status; or with *err filled, -1 for a failure and VERB_MISUSED for bad usage. */
#define VERB_MISUSED (-2)
typedef int verb_fn(struct session *session, const struct arguments *arguments, struct error *err);

struct verb {
    const char *name;
    const char *synopsis, *summary;
    const char *details;  /* paragraphs for --help, or NULL */
    const char *examples; /* command lines, each indented by two spaces */
    struct syntax syntax;
    verb_fn *perform;
    bool runs_command; /* if so, gpulot's own failures use statuses that commands do not */
};

extern const struct verb verb_status, verb_gpus, verb_labels;             /* host.c */
extern const struct verb verb_nodes;                                      /* nodes.c */
extern const struct verb verb_run, verb_shell;                            /* run.c */
extern const struct verb verb_submit;                                     /* submit.c */
extern const struct verb verb_retry;                                      /* retry.c */
extern const struct verb verb_jobs;                                       /* jobs.c */
extern const struct verb verb_show, verb_why;                             /* show.c */
extern const struct verb verb_logs;                                       /* logs.c */
extern const struct verb verb_wait, verb_cancel, verb_hold, verb_release; /* control.c */
extern const struct verb verb_update, verb_requeue, verb_signal;          /* steer.c */
extern const struct verb verb_exec;                                       /* exec.c */
extern const struct verb verb_events;                                     /* events.c */
extern const struct verb verb_usage;                                      /* usage.c */
extern const struct verb verb_drain, verb_resume;                         /* drain.c */
extern const struct verb verb_reserve, verb_reservations, verb_unreserve; /* reserve.c */
extern const struct verb verb_daemon;                                     /* daemon.c */

/* The table of a verb whose only option is --json. */
extern const struct flag_rule json_option[];
