/* job.h - what is kept with a PBS job, in the tags and notes that the daemon stores unread. */
#pragma once
#include "pbs/paths.h"
#include "pbs/plan.h"

/* Strings that the reader may not see, or that a job from another front door lacks, are NULL. */
struct pbs_job {
    struct job_id id;
    char *name;
    const json_t *tags;  /* borrowed: queue, resources, hosts, cpus, ram_mib, chunks, from */
    const json_t *tasks; /* borrowed: of a job that has started, each with host, group and gpus */
    struct pbs_options options;
    char *directory, *home, *server, *submit_host;
    struct strings mail_command;
};

/* From a job's manifest, or from its report in detail. `object` must outlive the job. */
void pbs_job_read(struct pbs_job *job, const json_t *object);
void pbs_job_clear(struct pbs_job *job);
#define AUTO_JOB AUTO(pbs_job_clear)

/* Puts into a request to the daemon all that qsub and qalter have in common. `origin` gives the
 * options, directory, home, server, submit host and mail command. */
void pbs_job_write(json_t *body, const struct pbs_job *origin, const struct pbs_plan *plan,
                   const struct request *request);

/* Makes such a request one that changes only when and where the job runs. */
void pbs_job_keep_execution(json_t *body);

/* The job's name, with its array index if it has one. The caller frees it. */
char *pbs_job_name(const struct pbs_job *job);

/* As pbs_path_of. Only for a job whose notes could be read. */
char *pbs_job_path(const struct pbs_job *job, enum pbs_stream stream,
                   const struct text *environment);

/* Where the script starts. The caller frees it. */
char *pbs_job_start_directory(const struct pbs_job *job);

/* Resolves a user's path against the submit directory or ~. The caller frees it. */
char *pbs_job_resolve(const struct pbs_job *job, const char *path);

/* A number that the task's chunk has ("slots", "cpus" or "threads"), or `fallback`. */
int64_t pbs_task_number(const struct pbs_job *job, const json_t *task, const char *key,
                        int64_t fallback);

/* Adds the hosts of a job that has started, in order of rank. */
void pbs_job_hosts(const struct pbs_job *job, struct strings *hosts);
bool pbs_job_spans(const struct pbs_job *job);
