/* instance.h - which daemon serves this caller, and where its files are. */
#pragma once
#include <stdbool.h>

#include "base/host.h"
#include "base/strings.h"
#include "base/text.h"

/* Set in a daemon and its helpers, to its `key`, and never in a job. A job's end spares them. */
#define MANAGER_VARIABLE "GPULOT_MANAGER"

struct instance {
    struct host_identity host;
    bool system;
    char allocation[80]; /* "slurm-1234" inside another manager's job, else "" */
    char key[17];        /* a hash of `state_folder` */
    char *state_folder, *config_file, *socket_folder, *socket_path;
};

enum instance_choice {
    INSTANCE_AS_CONFIGURED, /* the system's if there is one and GPULOT_HOME is unset, else private
                             */
    INSTANCE_PRIVATE,
    INSTANCE_SYSTEM,
};

/* Reads the environment, and makes nothing. */
MUST_USE int instance_find(struct instance *instance, enum instance_choice choice,
                           struct error *err);
void instance_clear(struct instance *instance);
#define AUTO_INSTANCE AUTO(instance_clear)

/* The file that puts a host in a cluster. Only the daemon can read it, but any caller can tell
 * whether it is there. The caller frees the path. */
char *instance_credential_path(const struct instance *instance);

/* Makes the socket's folder if need be, and refuses one that another user could tamper with. */
MUST_USE int instance_make_socket_folder(const struct instance *instance, struct error *err);

/* Adds this process's environment, with instance_variables applied: what a job of ours inherits. */
void instance_environment(const struct instance *instance, struct text *block);

/* Adds NAME=VALUE for each variable that leads to this instance, with paths made absolute, so that
 * a process in another folder finds the same one. */
void instance_variables(const struct instance *instance, struct strings *variables);

/* The settings of the system's daemon, if this host has one beside the private `instance`; or NULL.
 * The caller frees the path. */
char *instance_system_config(const struct instance *instance);

/* The folder to give as GPULOT_HOME to reach the caller's private jobs, if the system's `instance`
 * hides some; or NULL. The caller frees it. */
char *instance_hidden_home(const struct instance *instance);

/* What goes before the paths of logind's and the kernel's files: "", or a system daemon's folder in
 * a trial. */
const char *instance_host_root(void);
