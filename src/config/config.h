/* config.h - gpulot.yaml, which every program reads alike. docs/settings.md describes each key. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "base/host.h"
#include "config/kubernetes.h"
#include "config/limits.h"
#include "config/monitoring.h"
#include "config/pbs.h"
#include "config/shares.h"

/* A command that a host runs before or after each job. */
struct job_script {
    struct strings command; /* its argv, or empty */
    int64_t timeout_s;
};

struct config {
    int64_t kill_grace_s, idle_exit_s, probe_deadline_s, fair_share_half_life_s;
    int64_t history_keep_s, history_max_jobs, history_max_log_mib;
    int64_t max_processes;      /* of one job, or UNKNOWN for the default */
    int64_t foreign_ignore_mib; /* or UNKNOWN for what suits the card */
    bool mask_by_uuid, confine_logins, require_fabric;
    char *admin_group;          /* or NULL */
    struct strings node_labels; /* KEY=VALUE */
    char *node_address;         /* or NULL */
    char *device_folder;
    char *scratch_folder; /* or NULL */
    char *sysfs_root;     /* or NULL */
    struct monitoring_config monitoring;
    int64_t *ignored_xids;
    size_t ignored_xid_count;
    struct limits_config limits;
    struct job_script prolog, epilog;
    bool quick_order;
    struct shares_config shares;
    struct pbs_config pbs;
    struct kube_config kubernetes;
};

/* An absent file gives the defaults. Errors name the file and the line. */
struct config *config_read(const char *path, struct error *err);
struct config *config_parse(const char *text, struct error *err);
void config_free(struct config *config);

/* The file in GPULOT_HOME if that is set, and otherwise the system's. */
struct config *config_read_for_plugin(struct error *err);

/* The time from TERM to KILL of a job that asked for `asked_s`, which may be UNKNOWN. */
int64_t config_grace_s(const struct config *config, int64_t asked_s);
