/* host.h - a host's properties: its name, those in gpulot.yaml, and its cards' models. */
#pragma once
#include "config/pbs.h"
#include "pbs/demand.h"

/* Zero is an empty one. */
struct pbs_host {
    char *name;
    int64_t cpu_milli; /* or UNKNOWN */
    struct strings configured, models;
};

/* From a node as node_to_json gives it. */
void pbs_host_read(struct pbs_host *host, const json_t *node, const struct pbs_config *config);
void pbs_host_clear(struct pbs_host *host);
#define AUTO_HOST AUTO(pbs_host_clear)

/* Whether `property` is neighbouring words of a card's name, run together in any letter case:
 * gtx1080ti and a100, but not a10 for an A100. */
bool pbs_model_matches(const char *model, const char *property);

/* Adds the configured properties, and each model as one word. */
void pbs_host_properties(const struct pbs_host *host, struct strings *properties);

/* Narrows `request`, which pbs_demand_request made, to the host and the cards that have the
 * demand's properties, and refuses a property that the host lacks. */
MUST_USE int pbs_host_match(const struct pbs_host *host, const struct pbs_demand *demand,
                            struct request *request, struct pbs_findings *findings);

/* With no host to look at: warns of each property that gpulot.yaml does not account for. */
void pbs_properties_check(const struct pbs_config *config, const struct pbs_demand *demand,
                          struct pbs_findings *findings);
