/* spec.h - a job's description, and its one codec. The cards that it asks for are its request. */
#pragma once
#include "base/host.h"
#include "base/process.h"
#include "job/credential.h"
#include "job/dependency.h"
#include "job/grid.h"
#include "job/process_attrs.h"
#include "job/retry.h"
#include "job/signal.h"
#include "request/request.h"

#define JOB_NAME_MAX_BYTES 256
#define JOB_PRIORITY_MAX 1000000
#define JOB_DEPENDENCIES_MAX 10000
#define JOB_ANNOTATIONS_MAX_DEPTH 32
#define JOB_SPEC_MAX_BYTES (4 << 20)
#define JOB_ENVIRONMENT_MAX_BYTES (4 << 20)
#define BOOT_ID_SIZE 40

/* What the job executes. Only its owner or root may change this. */
struct job_exec {
    struct strings argv;
    struct process_attrs attrs;
    char *output, *error; /* NULL for the daemon's log */
    bool paths_expand;    /* those two may have {id}, {index} and the grid's names */
    bool makes_folders;   /* their folders had such a name, so they are made if need be */
    struct grid grid;
    char *notify; /* a line for the shell, run when the whole submission has ended; or NULL */
    json_t *private_annotations; /* a front door's own, for the owner and administrators; or NULL */
    bool wants_manifest;         /* the command reads its manifest on standard input */
    bool bundled_program;        /* argv[0] is part of gpulot, so each host uses its own copy */
    bool ranks_own_tasks;        /* so it is not given torchrun's variables */
};

/* A signal that is sent before the time limit, and in place of TERM at a preemption. Zero is none.
 */
struct time_warning {
    struct job_signal signal;
    int64_t lead_s;
};

/* When the job runs, and when it ends. Administrators may change this too. */
struct job_sched {
    int priority;
    struct dependency *after;
    size_t after_count;
    int max_running; /* of an array's members, or 0 for any number */
    bool requeue;
    bool ends_with_rank0;  /* its end on its first host ends it on the others */
    int64_t not_before_ms; /* or 0 */
    int64_t grace_s;       /* from TERM to KILL, or UNKNOWN for the setting */
    struct time_warning warning;
    struct retry_policy retry;
    bool preemptible;
    bool exempt;           /* an administrator has let it exceed the limits on cards */
    char *project;         /* or NULL */
    int64_t reservation;   /* the id of the one that it may use, or 0 */
    int64_t ram_limit_mib; /* on each host where it asks for no RAM; or 0 */
};

/* Where a cluster's job was submitted. Empty on a host that is in no cluster. */
struct job_origin {
    char host[HOST_NAME_SIZE];
    struct label user_name;
};

/* The `gpulot run` of a foreground job. A background job has pid 0 here. */
struct job_client {
    struct process process;
    char boot[BOOT_ID_SIZE];
    struct job_id parent; /* the job on whose cards it draws, or NO_JOB */
    bool steerable;       /* it is of a release whose supervisor takes a new time limit */
};

/* A pid means nothing in another boot, so this makes such a client match no process. */
void job_client_check_boot(struct job_client *client, const char *boot);

struct job_spec {
    uid_t owner;
    char *name;
    struct job_exec exec;
    struct job_sched sched;
    struct credential credential;
    struct job_origin origin;
    struct job_client client;
    json_t *annotations; /* a front door's own, which anyone may see; or NULL */
};

/* An empty description. */
#define JOB_SPEC_INIT                                                                         \
    (struct job_spec)                                                                         \
    {                                                                                         \
        .sched.grace_s = UNKNOWN, .sched.retry.on = RETRY_ON_DEFAULT, .client.parent = NO_JOB \
    }

void job_spec_clear(struct job_spec *spec);
#define AUTO_SPEC AUTO(job_spec_clear)

/* Reads what a client may say of a new job. The credential, origin and client are the daemon's to
 * fill. */
MUST_USE int job_spec_read_new(struct job_spec *spec, const json_t *body, struct error *err);

/* Applies those of a request's keys that can change a job. Absent keys change nothing. */
MUST_USE int job_spec_read_change(struct job_spec *spec, const json_t *body, struct error *err);

/* Whether that change would affect what the job executes. */
bool job_spec_change_affects_exec(const struct job_spec *spec, const json_t *body);

/* The stored form, which is also sent to a cluster's nodes. It leaves out the owner, name and
 * priority, which have columns of their own. After a failure `spec` has what could be read. */
json_t *job_spec_to_json(const struct job_spec *spec);
MUST_USE int job_spec_from_json(struct job_spec *spec, const json_t *json, struct error *err);

/* The same as text. The caller frees the result. */
char *job_spec_encode(const struct job_spec *spec);
MUST_USE int job_spec_decode(struct job_spec *spec, const char *text, struct error *err);

/* Adds the command of one job. `line`, unless NULL, is that job's line of a sweep. */
void job_spec_command(const struct job_spec *spec, const char *line, struct strings *argv);
/* Makes a submission's description that of one of its jobs, by replacing each {NAME}. */
void job_spec_specialise(struct job_spec *spec, struct job_id id);
/* Replaces {name} in the output files now, so that renaming the job later moves no file. */
void job_spec_put_name_in_paths(struct job_spec *spec);
/* One job's name, from its submission's. The caller frees it. */
char *job_name_of(const char *name, const struct grid *grid, int index);
/* One job's output file, from its submission's. The caller frees it. */
char *job_spec_path(const struct job_spec *spec, struct job_id id, const char *path);

/* Adds what a front door needs to know of a job, to a report or a manifest. `request` may be NULL.
 */
void job_spec_add_details(const struct job_spec *spec, const struct request *request,
                          bool with_private, json_t *object);

/* The keys of a job's report that only its owner and administrators are shown. */
extern const char *const job_private_keys[5];
