/* The check of a host that has joined a cluster. */
#include <inttypes.h>

#include "base/output.h"
#include "doctor/checks.h"

const char *doctor_cluster(struct context *context)
{
    const json_t *cluster = json_object_get(context->status, "cluster");
    const char *problem = json_get_string(context->status, "cluster_problem", NULL);
    if (problem)
        context_report(context, LEVEL_ERROR,
                       "do as it says, or see that PostgreSQL is up; if its URL has changed, run "
                       "'gpulot cluster join URL'",
                       "%s", cell_of(context->status, "cluster_problem").text);
    if (json_object_get(cluster, "loss"))
        context_report(
            context, LEVEL_WARNING,
            "submit or cancel again what was lost; 'gpulot jobs' says which jobs are held", "%s",
            cell_of(cluster, "loss").text);
    int64_t silent =
        json_get_integer(cluster, "hosts", 0) - json_get_integer(cluster, "hosts_heard", 0);
    if (silent)
        context_report(
            context, LEVEL_WARNING,
            "start gpulotd there, or run 'gpulot cluster gone HOST'; 'gpulot nodes' names them",
            "%" PRId64 " of the cluster's hosts cannot be heard", silent);
    return cluster ? "the database answers, and every host is heard" : NULL;
}
