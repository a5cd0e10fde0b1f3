/* config.h - gpulot.yaml, which every program reads alike. docs/settings.md describes each key. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "base/host.h"
#include "config/kubernetes.h"
#include "config/monitoring.h"
#include "config/pbs.h"
#include "config/shares.h"

/* UNKNOWN where there is no limit. */
struct user_limits {
    int64_t gpus;   /* held at once */
    int64_t time_s; /* of one job */
    int64_t jobs;   /* not yet ended */
    int64_t priority;
    int64_t grace_s; /* beyond `kill_grace` */
};

struct user_rule {
    char *user; /* a name or a uid */
    struct user_limits limits;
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
    char *sysfs_root; /* or NULL */
    struct monitoring_config monitoring;
    int64_t *ignored_xids;
    size_t ignored_xid_count;
    struct user_limits limits;
    struct user_rule *user_rules;
    size_t user_rule_count;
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

/* The general limits, overridden by any rule for this user. */
struct user_limits config_limits(const struct config *config, const char *name, unsigned uid);
