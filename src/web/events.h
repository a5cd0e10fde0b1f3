/* events.h - serves streams of server-sent events.
 *
 * While any is open, one worker follows the daemon's events for all. A stream that resumes, or
 * whose client reads slowly, catches up from the daemon's store by itself. So no event is lost, and
 * none is kept here for long. */
#pragma once
#include <event2/http.h>

#include "web/backend.h"
#include "web/call.h"

/* `backend` is borrowed. */
struct events *events_new(struct backend *backend);
void events_free(struct events *events);

void events_serve(struct events *events, struct evhttp_request *request, const struct call *call);
