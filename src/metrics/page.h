/* page.h - the daemon's page for Prometheus. docs/monitoring.md lists what is on it. */
#pragma once
#include "base/text.h"
#include "cluster/agent/agent.h"
#include "hook/hook.h"

/* What is not known has no sample. */
void metrics_write(const struct agent *agent, const struct hook *hook, struct text *page);
