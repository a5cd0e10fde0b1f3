/* listing.h - qstat's tables, in Torque's columns. `records` are jobs' attributes by id. */
#pragma once
#include "pbs/client.h"

/* These two print nothing if there is no job. An id is never cut. */
void pbs_list_briefly(json_t *records);
void pbs_list_widely(json_t *records, const char *server, bool with_hosts, bool one_line);

/* -Q and -q. With no `names`, lists the configured queues and any other that has a job. */
void pbs_list_queues(const struct batch_client *client, json_t *records,
                     const struct strings *names, bool with_limits);

/* -B */
void pbs_list_server(json_t *records, const char *server);
