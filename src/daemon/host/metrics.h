/* metrics.h - the daemon's page for Prometheus. docs/monitoring.md lists what is on it. */
#pragma once
#include "daemon/daemon.h"

/* What is not known has no sample. */
void metrics_write(struct daemon *d, struct text *page);
