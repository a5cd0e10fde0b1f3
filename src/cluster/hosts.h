/* hosts.h - the cluster's hosts, as the head knows them. A host's last offer is stored, so a silent
 * one is still known, and a request that only it could serve waits for it. */
#pragma once
#include "cluster/head.h"

struct host_entry {
    char name[HOST_NAME_SIZE];
    json_t *offer;
    struct node *node; /* as placement sees it */
    bool greeted;      /* it has said hello to this head, and not goodbye */
    int64_t line;      /* of that hello */
    bool beating;
    char *balked;     /* why it has given a job back since the last tick, or NULL */
    char *kept_drain; /* of one that was drained while silent, until it has heard; or NULL */
    char *closed;     /* why it is given no job, or NULL */
};

MUST_USE int hosts_recover(struct head *head, struct error *err);
void hosts_free(struct head *head);

struct host_entry *hosts_find(const struct head *head, const char *name);

/* Why it cannot be heard, or NULL. */
const char *host_silence(const struct host_entry *host);

/* False if the offer cannot be read. */
bool hosts_greet(struct head *head, const char *name, int64_t line, json_t *offer);
void hosts_take_offer(struct head *head, const char *name, json_t *offer);
void hosts_take_farewell(struct head *head, const char *name);

/* Gives it nothing more until the next tick, by when its next offer will have come. */
void hosts_note_balk(struct head *head, const char *name, const char *reason);

/* Drains it from here, or with NULL no longer does. */
MUST_USE int hosts_keep_drain(struct head *head, struct host_entry *host, const char *reason,
                              struct error *err);

/* Asks the database which are still beating. */
MUST_USE int hosts_take_census(struct head *head, struct error *err);
void hosts_tick(struct head *head);

/* Frees `host`. It comes back if it says hello again. */
MUST_USE int hosts_remove(struct head *head, struct host_entry *host, struct error *err);

/* The ground's `lay_out`. */
void hosts_lay_out(struct daemon *d, struct scene *scene, enum scene_detail detail);
