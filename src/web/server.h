/* server.h - checks each request, and hands it to the page's files or to an endpoint. */
#pragma once
#include <event2/event.h>

#include "api/instance.h"
#include "web/access.h"

/* `address` is as in http/server.h. The rest is borrowed. */
struct web *web_new(struct event_base *base, const char *address, const struct instance *instance,
                    const struct access *access, struct error *err);

/* Accepts NULL. */
void web_free(struct web *web);

int web_port(const struct web *web);
