/* exporter.h - serves the daemon's metrics over HTTP, where the settings ask for that.
 *
 * A scrape reads what the last sample found, so no client can make the daemon ask the driver. */
#pragma once
#include "cluster/agent/agent.h"
#include "hook/hook.h"

/* The arguments are borrowed. */
struct exporter *exporter_new(const struct agent *agent, const struct hook *hook);
void exporter_free(struct exporter *exporter);

/* Listens where the settings now say, and lets the next scrape read anew. */
void exporter_tick(struct exporter *exporter);

/* The page's URL, or NULL if it is not served. */
const char *exporter_url(const struct exporter *exporter);

/* Why it is not served although the settings ask for it, or NULL. */
const char *exporter_problem(const struct exporter *exporter);
