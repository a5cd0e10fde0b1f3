/* spool.h - the files of a running job, in its folder (launch/job_folder.h):
 *
 *     tmp/           the scratch folder
 *     on-HOST/          the spool: what the job's own commands need on that host
 */
#pragma once
#include "batch/dialect.h"

/* Holds the pid of the job's supervisor, whose signals reach all of the job's processes. */
#define BATCH_SUPERVISOR_VARIABLE "GPULOT_JOB_SUPERVISOR"

/* Makes the scratch folder and the spool, and puts the job's variables into this process's
 * environment. `script` may be NULL. */
MUST_USE int batch_spool_create(const struct batch_job *job, const json_t *manifest,
                                const char *script, struct error *err);

/* Adds the changes to the environment of a job that has this folder and spool. `has_tmpdir` says
 * that its submitter gave it a TMPDIR. */
void batch_spool_variables(const struct batch_job *job, const char *folder, const char *spool,
                           bool has_tmpdir, struct strings *changes);

/* Makes a new file that only its owner can use. */
MUST_USE int batch_spool_write(const char *path, const struct text *contents, struct error *err);

/* The rest is for any process of a job. */

/* The path of a file in this host's spool, which the caller frees; or NULL outside a job. */
char *batch_spool_path(const char *name);

#define BATCH_SCRIPT_FILE "script"
#define BATCH_ENVIRONMENT_FILE "environment" /* as it was when the job began */

/* The job's manifest, without its script; or NULL. The caller owns it. */
json_t *batch_spool_manifest(struct error *err);

/* Makes changes, as environment_change takes them, in this process's environment. */
void batch_set_variables(const struct strings *changes);

/* The folder of the dialect's commands. The caller frees it. */
char *batch_commands_folder(const struct batch_dialect *dialect);

/* Adds that folder to PATH, which may have come from a host where the folder is elsewhere. */
void batch_commands_reach(const struct batch_dialect *dialect);

/* The PATH of a job that is given none, apart from that folder. */
#define BATCH_LOGIN_PATH "/usr/local/bin:/usr/bin:/bin"

/* Whether every job gets this variable, with its scratch folder. */
bool batch_names_scratch(const char *variable);
