/* host.h - a host's properties: its name, those in gpulot.yaml, its labels and its card models. */
#pragma once
#include "config/pbs.h"
#include "pbs/resources.h"

struct pbs_host {
    const json_t *node; /* borrowed */
    char *name;
    int64_t cpu_milli; /* or UNKNOWN */
    struct strings configured, models;
};

/* Zero is none. */
struct pbs_hosts {
    struct pbs_host *items;
    size_t count;
    const char *own; /* the submitter's, or NULL */
    bool clustered;  /* so more hosts may join later */
};

/* Reads the list that the `nodes` operation gives. `nodes` must outlive `hosts`. */
void pbs_hosts_read(struct pbs_hosts *hosts, const json_t *nodes, const struct pbs_config *config);
void pbs_hosts_clear(struct pbs_hosts *hosts);
#define AUTO_HOSTS AUTO(pbs_hosts_clear)

/* Adds the configured properties, and each model as one word. */
void pbs_host_properties(const struct pbs_host *host, struct strings *properties);

/* Restricts `request`, from pbs_resources_request, to the hosts and cards that have the required
 * properties. Refuses a chunk whose properties no host has. */
MUST_USE int pbs_hosts_match(const struct pbs_hosts *hosts, const struct pbs_resources *resources,
                             struct request *request, struct pbs_diagnostics *diags);

/* For use without a daemon: warns of each property that gpulot.yaml does not account for. */
void pbs_properties_check(const struct pbs_config *config, const struct pbs_resources *resources,
                          struct pbs_diagnostics *diags);
