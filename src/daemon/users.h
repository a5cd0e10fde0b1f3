/* users.h - the daemon's settings, and what they mean for each user. */
#pragma once
#include "daemon/daemon.h"

struct user {
    uid_t uid;
    struct label name;
    struct user_limits limits;
    int64_t live_jobs;
};

/* Made on first use; it lives as long as the daemon. */
struct user *user_get(struct daemon *d, uid_t uid);

/* The groups that the system's database gives the user. The caller frees them. */
gid_t *user_groups(uid_t uid, size_t *count);

/* Gives a user another name than this host has for them, and that name's limits. */
void user_rename(struct daemon *d, uid_t uid, const char *name);

/* Gives d->node, if there is one, its labels: the configured ones and Kubernetes's. */
void settings_label_node(struct daemon *d);

/* Takes over `config`. */
void settings_adopt(struct daemon *d, struct config *config);
MUST_USE int settings_load(struct daemon *d, struct error *err);

/* Takes up an edit of gpulot.yaml. A broken one leaves the settings as they were, and sets
 * `config_problem`. Returns whether there was one. */
bool settings_refresh(struct daemon *d);
void settings_free(struct daemon *d);
