/* reports.h - serves the endpoints that have a `fetch`: reports, views and actions.
 *
 * Requests that ask the same share one question to the daemon, so its work does not grow with the
 * number of open pages. A view is also reused for up to a second, unless something has changed. */
#pragma once
#include <event2/http.h>

#include "web/backend.h"
#include "web/call.h"

/* `backend` is borrowed. */
struct reports *reports_new(struct backend *backend);

/* Requests that still wait get an error. */
void reports_free(struct reports *reports);

/* Takes over `call`. */
void reports_serve(struct reports *reports, struct evhttp_request *request, struct call *call);
