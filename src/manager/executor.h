/* executor.h - where a manager's jobs run: on this host (src/node), or on a cluster's hosts
 * (src/cluster/controller). It reports back through manager/attempts.h. */
#pragma once
#include "job/attempt.h"
#include "job/launch.h"
#include "place/place.h"
#include "rpc/rpc.h"

struct job;
struct submission;

/* An implementation has this as a field. */
struct executor {
    const struct executor_ops *ops;
    bool remote; /* its hosts are a cluster's */
};

enum pool_detail {
    POOL_BARE, /* without what comes and goes: jobs, foreign processes, other managers' claims */
    POOL_FOR_PASS, /* it may leave out what `start` checks in any case */
    POOL_FULL,
};

/* A pool, and whatever an executor had to make for the pool to borrow. */
struct filled_pool {
    struct pool *pool;
    struct node *node;
    char *reason;
};

void filled_pool_clear(struct filled_pool *filled);

enum client_state { CLIENT_LISTENING, CLIENT_SUSPENDED, CLIENT_GONE };

struct executor_ops {
    /* Adds the hosts, with all that is in a job's way except the manager's own grants. Unless
     * `parent` is NO_JOB, the pool is that job's cards. */
    void (*fill_pool)(struct executor *executor, struct job_id parent, enum pool_detail detail,
                      struct filled_pool *filled);

    /* Asks for a scheduling pass, after whatever scan the executor needs first. */
    void (*request_pass)(struct executor *executor);

    /* Keeps a request to what its caller may reach. */
    int (*restrict_request)(struct executor *executor, struct rpc *rpc, const struct job_spec *spec,
                            struct request *request, struct error *err);

    /* Refuses a request that could never run in `pool`, and tells the caller what will not be
     * enforced. */
    int (*validate)(struct executor *executor, struct rpc *rpc, const struct job_spec *spec,
                    const struct request *request, struct pool *pool, struct error *err);

    /* Reserves what the job's new attempt needs, and may fill its record. Nothing may be launched
     * before the store is next synced. ERROR_BUSY means that the pool was out of date. */
    int (*start)(struct executor *executor, struct job *job, struct error *err);

    /* Undoes `start`, for an attempt that could not be stored. */
    void (*abandon)(struct executor *executor, struct job *job);

    /* Takes up a stored attempt. May be NULL. */
    void (*resume)(struct executor *executor, struct job *job, const struct job_spec *spec);

    /* Every host of the attempt is ready. May be NULL if no attempt has several. */
    void (*proceed)(struct executor *executor, struct job *job);

    /* Passes on the attempt's stop. */
    void (*stop)(struct executor *executor, struct job *job);

    /* False if the job has no process to be signalled. */
    bool (*signal)(struct executor *executor, struct job *job, struct job_signal signal);
    /* Passes on an active job's new time limit. False if some host of it will hear only later. */
    bool (*retime)(struct executor *executor, struct job *job);
    /* Tells the job's owner, in its log, that it will be ended for idleness in `left_s`. */
    void (*warn_of_idleness)(struct executor *executor, struct job *job, int64_t left_s);

    /* Takes on running a --notify command, though not before the store is next synced. False means
     * that it is to be asked again later. It may take what `launch` holds. */
    bool (*notify)(struct executor *executor, struct job_launch *launch);

    /* Reports whatever is known and has yet to be reported. This may end jobs. May be NULL. */
    void (*refresh)(struct executor *executor);

    /* Called often during long work, so that it can show that the manager is alive. May be NULL. */
    void (*keep_alive)(struct executor *executor);

    /* Of the `gpulot run` of a job that waits. */
    enum client_state (*client_state)(struct executor *executor, struct submission *submission);

    /* Sets *name, to the uid's digits if there is none. False if it is not yet known whether the
     * user has one. */
    bool (*user_name)(struct executor *executor, uid_t uid, struct label *name);

    /* NULL if nothing is known of that host. */
    const struct node *(*inventory)(struct executor *executor, const char *host);

    /* Where a job's output is kept on that host, which may be NULL. The caller frees it. */
    char *(*log_path)(struct executor *executor, struct job_id id, const char *host);

    /* The job is leaving the history. May be NULL. */
    void (*remove_log)(struct executor *executor, struct job_id id);
};
