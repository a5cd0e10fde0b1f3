/* logs.h - serves jobs' logs, a piece at a time and no faster than each client reads. */
#pragma once
#include <event2/http.h>

#include "web/backend.h"
#include "web/call.h"

/* `backend` is borrowed. */
struct logs *logs_new(const struct backend *backend);
void logs_free(struct logs *logs);

/* Takes over `call`. */
void logs_serve(struct logs *logs, struct evhttp_request *request, struct call *call);
