#include "slurm/job.h"

#include "slurm/hostlist.h"

const char *slurm_job_option(const struct batch_job *job, const char *name)
{
    return json_get_string(json_object_get(job->tags, "options"), name, NULL);
}

struct batch_node *slurm_job_nodes(const struct batch_job *job, size_t *count)
{
    struct batch_node *nodes = batch_job_nodes(job, count);
    if (*count > 1 && !nodes->slots)
        memmove(nodes, nodes + 1, --*count * sizeof *nodes);
    return nodes;
}

char *slurm_nodes_list(const struct batch_node *nodes, size_t count)
{
    AUTO_STRINGS struct strings names = {0};
    for (size_t i = 0; i < count; i++)
        strings_add(&names, nodes[i].name);
    return slurm_hostlist_compress(&names);
}
