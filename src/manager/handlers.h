/* handlers.h - the requests that a manager answers. Each returns as rpc/rpc.h says. docs/json.md
 * lists the keys of a job's report. */
#pragma once
#include "manager/host_views.h"
#include "manager/manager.h"

typedef int manager_handler(struct manager *m, struct rpc *rpc, struct error *err);

/* submit.c */
manager_handler handle_submit;

/* Also how a waiting client takes its place again with a new daemon. `parent` is the job on whose
 * cards the new one draws, or NO_JOB. */
int handle_run_inside(struct manager *m, struct rpc *rpc, struct job_id parent, struct error *err);

/* retry.c */
manager_handler handle_retry;

/* alter.c. Takes "id", a whole new "request", and what job_spec_read_change reads. All of the
 * submission must be waiting. It keeps its id, and so its age. */
manager_handler handle_alter;

/* update.c. Takes "id", and any of: what job_spec_read_change reads, "held", the request's "flags",
 * the names of flags to do "without", and "time_s" or "more_time_s". */
manager_handler handle_update;
/* requeue.c. Takes "id" or "select" or both, and "failed". */
manager_handler handle_requeue;
/* reserve.c. `reserve` takes "begin_ms", "time_s", "users", and a "request" or else "maintenance"
 * and its "hosts". `reservations` gives one page; if there are more, "next" is what to send as
 * "from". `unreserve` takes the id as "reservation". */
manager_handler handle_reserve, handle_reservations, handle_unreserve;

/* events.c. One page of "events" after the number "after", from "since_ms" on. The reply has the
 * next "after", and whether there are "more" now. */
manager_handler handle_events;

/* control.c. Each acts on the jobs that manager/selection.h finds. */
manager_handler handle_cancel, handle_hold, handle_release, handle_signal;

/* query.c. `jobs` gives one page. If there are more, "next" is what to send as "from". With
 * "first_members" it leaves out an array's later ones. */
manager_handler handle_jobs, handle_show, handle_why;

/* overview.c. `status` and `watch` put "jobs" in the order of manager/listing.h into the reply,
 * with counts of those "running" and "waiting", and the job for which each card is "reserved".
 *
 * `status` has the first few jobs; or with "rows", that many active and that many waiting
 * submissions. `watch` has "count" submissions from the "first", of a "total"; or with "array",
 * that one's members. `order` has only the "numbers" of all submissions. */
manager_handler handle_status, handle_watch, handle_order;

/* overview.c and spans.c, for the web page: its OpenAPI description has their replies. Both read
 * what host_views_select does. `overview` lists so many "rows" from its "first_active" and its
 * "first_waiting" submission. `spans` takes "since_ms". */
int handle_overview(struct manager *m, struct rpc *rpc, struct host_views hosts, struct error *err);
int handle_spans(struct manager *m, struct rpc *rpc, struct host_views hosts, struct error *err);

/* private.c. `log` gives the "host" of the log, whether the job has "ended" or is "waiting", the

 * "path" of a file that it was told to write instead, and the "earlier_hosts" of its other
 * attempts. */
manager_handler handle_log, handle_environment;

/* accounting.c. One page of "holdings", one for each card of each job that has held any from
 * "since_ms" until "until_ms"; with "projects", each has its project. The client adds them up, so
 * that a long history never holds up the queue. */
manager_handler handle_usage;
