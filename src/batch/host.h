/* host.h - a host's properties: its name, those in gpulot.yaml, its labels and its card models. */
#pragma once
#include "base/json.h"
#include "batch/spread.h"
#include "config/pbs.h"

struct batch_host {
    const json_t *node; /* borrowed */
    char *name;
    int64_t cpu_milli; /* or UNKNOWN */
    struct strings configured, models;
};

/* Zero is none. */
struct batch_hosts {
    struct batch_host *items;
    size_t count;
    const char *own;     /* the submitter's, or NULL */
    const char *listing; /* the command that lists them */
    bool clustered;      /* so more hosts may join later */
};

/* Reads the list that the `nodes` operation gives. `nodes` must outlive `hosts`. */
void batch_hosts_read(struct batch_hosts *hosts, const json_t *nodes,
                      const struct pbs_config *config);
void batch_hosts_clear(struct batch_hosts *hosts);
#define AUTO_HOSTS AUTO(batch_hosts_clear)

/* Adds the configured properties, and each model as one word. */
void batch_host_properties(const struct batch_host *host, struct strings *properties);

/* How many of the host's cards and slices suit `chunk`, which may be NULL, have one of `models` if
 * that has any, and are in service or, with `or_later`, may return to it. */
int64_t batch_host_count_cards(const struct batch_host *host, const struct batch_chunk *chunk,
                               const struct strings *models, bool or_later);

/* Whether that card of that host has at least so much memory, and each of `properties`. */
bool batch_hosts_card_suits(const struct batch_hosts *hosts, const char *name, int index,
                            const struct strings *properties, int64_t least_mib);

/* Divides a job that has a demand among the hosts that suit it. Refuses a required host that does
 * not exist. */
MUST_USE int batch_hosts_spread(const struct batch_hosts *hosts, struct batch_resources *resources,
                                struct batch_diagnostics *diags);

/* Restricts `request`, from batch_resources_request, to the hosts and cards that have the required
 * properties. Refuses a chunk whose properties no host has. */
MUST_USE int batch_hosts_match(const struct batch_hosts *hosts,
                               const struct batch_resources *resources, struct request *request,
                               struct batch_diagnostics *diags);

/* For use without a daemon: warns of each property that gpulot.yaml does not account for. */
void batch_properties_check(const struct pbs_config *config,
                            const struct batch_resources *resources, const char *submit_command,
                            struct batch_diagnostics *diags);
