/* hostlist.h - lists of hosts as Slurm abbreviates them, such as node[01-03,07],login. */
#pragma once
#include "base/error.h"
#include "base/strings.h"

#define SLURM_HOSTS_MOST 65536

/* Adds each name. Commas and white space part the items. */
MUST_USE int slurm_hostlist_expand(const char *text, struct strings *hosts, struct error *err);

/* Keeps the order of `hosts`. The caller frees the result. */
char *slurm_hostlist_compress(const struct strings *hosts);

/* As people count: node2 comes before node10. */
void slurm_hostlist_sort(struct strings *hosts);
