/* queue_listing.h - the queues and the server, for qstat. `records` are the attributes of their
 * jobs. Each prints a table, or all attributes in the form `in_full` unless that is NULL. */
#pragma once
#include "pbs/attributes.h"
#include "pbs/client.h"

/* -Q and -q. With no `names`, lists the configured queues and any other that has a job. */
void pbs_list_queues(const struct batch_client *client, json_t *records,
                     const struct strings *names, bool with_limits, const struct pbs_form *in_full);

/* -B */
void pbs_list_server(const struct batch_client *client, json_t *records,
                     const struct pbs_form *in_full);
