/* local_node.h - this host's cards, and the jobs that hold them.
 *
 * A job comes from the host's own manager, through executor.c, or from a cluster's controller,
 * through the agent. From then on the node treats both alike. */
#pragma once
#include <sys/queue.h>

#include "launch/devices.h"
#include "launch/launcher.h"
#include "manager/manager.h"
#include "probe/needs.h"
#include "store/database.h"

struct node_health;
struct node_job;

/* All of it is borrowed. */
struct node_setup {
    const struct instance *instance;
    const struct config *config;
    const char *boot;
    struct event_base *events;
    struct store *store;
    struct user_db *user_db;
    struct rpc_server *server;
    struct claims *claims;
};

struct local_node {
    struct executor executor;
    struct manager *manager; /* the host's own, which the node makes and frees */

    const struct instance *instance;
    const struct config *config;
    const char *boot;
    struct store *store;
    struct user_db *user_db;
    struct rpc_server *server;
    struct claims *claims;

    TAILQ_HEAD(, node_job) jobs; /* each comes after the job that it runs inside */
    struct event *poll_timer;
    struct cgroups *cgroups; /* NULL unless the daemon is the system's and the host has them */
    struct launcher launcher;
    int64_t supervisors_woken_ms;
    int64_t start_pause_ms; /* after the last failed start, or 0 */
    struct worker_pool *directory_checks;
    struct notice *notices; /* that have yet to be started */
    size_t notice_count;
    int64_t notices_confined_until_ms;
    const char *cluster_log_folder; /* the agent's, or NULL outside a cluster */
    bool has_other_managers;        /* one had a claim when we last looked */

    struct probe *probe;
    struct node *inventory;  /* NULL until the first scan */
    struct node *as_scanned; /* while `inventory` has been changed since, or NULL */
    int64_t scans_begun, scans_done;
    struct scan_needs next_scan; /* none is wanted while it asks for no processes */
    int64_t driver_needed_ms;    /* when it last was, by clock_steady_ms */

    struct node_health *health;
    struct foreign_procs *foreign;
    struct modes *modes;
    struct sampler *sampler;
    struct drift *drift;
    struct turns *turns;
    struct logins *logins;

    int64_t submitted_at_ms;
    char *logout_warning; /* "" if there is none; NULL until it has been looked for */
};

/* Takes up the stored health and modes, and no jobs yet. */
struct local_node *local_node_open(struct node_setup setup, struct error *err);
void local_node_close(struct local_node *n);

/* Takes up the jobs of the host's own manager. Call after a cluster's jobs have been taken up,
 * since one of the host's own may run inside one of those. */
MUST_USE int local_node_recover(struct local_node *n, struct error *err);

/* Call twice a second. */
void local_node_tick(struct local_node *n);

/* The host is at fault, so it starts nothing for a time that grows with each failure. */
void node_note_failed_start(struct local_node *n, const char *problem);

/* The user's name, or the uid's digits. It never waits. */
struct label node_user_name(const struct local_node *n, uid_t uid);

/* Where a job's output is kept on this host. The caller frees it. */
char *node_log_path(const struct local_node *n, struct job_id id);

/* As devices_not_granted, on this host. */
void node_devices_not_granted(const struct local_node *n, const struct grant *grant,
                              struct devices *denied);
