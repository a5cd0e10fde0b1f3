/* listing.h - qstat's tables of jobs, in Torque's columns. `records` are their attributes by id. */
#pragma once
#include "pbs/client.h"

struct pbs_columns {
    bool hosts, comments, one_line; /* -n, -s and -1 */
    bool whole_names, percent, estimates;
};

/* These print nothing if there is no job. An id is never cut. */
void pbs_list_briefly(json_t *records, struct pbs_columns columns);
void pbs_list_widely(json_t *records, const char *server, struct pbs_columns columns);
