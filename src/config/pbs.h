/* pbs.h - the `pbs` section of gpulot.yaml. docs/pbs.md describes each key. */
#pragma once
#include "base/strings.h"
#include "config/setting.h"

struct pbs_queue {
    char *name;
    struct strings defaults;                                 /* NAME=VALUE, as qsub -l takes them */
    int64_t max_walltime_s, max_gpus, max_cpus, max_ram_mib; /* of one job, or UNKNOWN */
};

struct pbs_node {
    char *name;
    struct strings properties;
};

enum pbs_dialect { PBS_TORQUE, PBS_PRO };

/* A string that is not set is NULL. */
struct pbs_config {
    enum pbs_dialect dialect; /* in which the commands answer */
    char *server, *default_queue, *gpu_mode;
    int64_t shared_jobs_per_gpu, keep_completed_s;
    struct strings mail_command;
    struct pbs_queue *queues;
    size_t queue_count;
    struct pbs_node *nodes;
    size_t node_count;
};

#define PBS_CONFIG_DEFAULTS                               \
    {                                                     \
        .shared_jobs_per_gpu = 4, .keep_completed_s = 300 \
    }

setting_reader pbs_config_read; /* struct pbs_config */
void pbs_config_clear(struct pbs_config *config);

/* NULL if there is none of that name. */
const struct pbs_queue *pbs_config_queue(const struct pbs_config *config, const char *name);

/* `default_queue`, else the first queue, else "batch". */
const char *pbs_config_default_queue(const struct pbs_config *config);

/* Whether `name` can name a queue, a server or a resource: letters, digits, '.', '_' and '-'. */
bool pbs_name_is_plain(const char *name);
