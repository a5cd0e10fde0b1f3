/* host_views.h - the hosts as an executor has them, for the web page's overview and timeline. */
#pragma once
#include "rpc/rpc.h"

/* All of it is borrowed. */
struct host_view {
    const json_t *inventory; /* as node_to_offer has it */
    const json_t *sample;    /* as node/sample.h has it, or NULL if there is no recent one */
    const char *state;       /* as `nodes` gives it */
    const char *reason;      /* or NULL */
};

/* In order of name. */
struct host_views {
    const struct host_view *items;
    size_t count;
};

static inline const char *host_view_name(const struct host_view *host)
{
    return json_get_string(host->inventory, "host", "");
}

/* The hosts to be shown card by card, so that a reply does not grow with the cluster: those that
 * the request names as "hosts", or else one page from its "first_host". Puts "first_host",
 * "hosts_per_page" and "host_count" into the reply. The caller frees the list, which NULL ends. */
const struct host_view **host_views_select(struct host_views hosts, struct rpc *rpc);
