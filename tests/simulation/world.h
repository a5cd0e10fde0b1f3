/* world.h - a cluster in one process and in simulated time.
 *
 * The daemons, the controller, their messages and their stores are the real code. The world stands
 * in for the clock, the driver, the supervisors, the database proxy and the PostgreSQL server,
 * whose tables it keeps in SQLite. All chance comes from the seed. */
#pragma once
#include "cluster/controller/controller.h"
#include "daemon/daemon.h"
#include "launch/status_file.h"

#define HOSTS 3
#define CARDS 4
#define SLICE_MS 50

/* A store in memory. What has not been synced can be lost. */
struct disk;

/* Messages on their way, in order. */
struct line {
    struct letter {
        struct text bytes;
        int64_t due_ms;
    } * letters;
    size_t count;
};

/* One start of a command, and its status file. */
struct execution {
    char token[TOKEN_SIZE];
    struct status_file file;
    bool alive;
    int job;        /* in world.jobs */
    unsigned cards; /* a bit for each */
    int attempt;    /* as it was told */
    int64_t ends_ms;
    enum end_cause cause; /* that it will end with */
};

struct machine {
    struct instance instance;
    struct disk *disk;
    int boots;
    int64_t clock_skew_ms;
    enum compute_mode modes[CARDS];
    struct map executions; /* by token */

    struct daemon *daemon; /* NULL while it is down */
    bool dying;            /* its daemon has been killed in this step, and has no more effect */
    bool has_news;
    int64_t up_at_ms, tick_at_ms;
    struct probe *probe;

    struct proxy_client *proxy;
    int64_t session_id; /* 0 while its proxy is not connected */
    int64_t told_term, seen_ms, cut_off_until_ms;
    struct line inbox, outbox, late; /* `late` is from its earlier proxies */
};

/* One job, as its user and the checker know it. */
struct user_job {
    int submission;
    struct job_id id; /* NO_JOB until its user is told */
    int64_t submitted_ms, lasts_ms;
    int exit_code;
    bool requeue, sets_mode, has_limit, is_big, cancelled;
    bool preemptible, ever_completed;
    int retries, requeues; /* that were asked for */
    int more_hours;        /* that its time limit has been given */
    int attempt;           /* the number of the last that began */
    int failures;          /* attempts that ran their course and failed */
    int reruns;            /* attempts that only a `requeue` explains */
    int nodes, big_host;

    char token[TOKEN_SIZE];   /* of its last attempt that began */
    int alive, completed;     /* executions of that attempt */
    unsigned hosts;           /* of that attempt, a bit for each */
    int64_t began_ms, ran_as; /* the second is the number that it had */
    enum job_state state;     /* as a controller last had it */
};

enum fix { NO_FIX, FIX_TOP_JOB, FIX_ROLLBACK };

struct world {
    uint64_t seed, chance, digest;
    enum fix without;
    bool verbose, failed;
    int64_t now_ms;
    struct machine hosts[HOSTS];
    struct machine *current; /* whose code is running */

    struct disk *database;
    struct controller *controller; /* NULL while there is none */
    int64_t term, controller_at_ms, controller_tick_ms, database_up_ms;

    struct user_job *jobs;
    int job_count, most_jobs;

    /* When each last happened, or 0. */
    int64_t fault_ms, restored_ms, power_cut_ms[HOSTS];
    bool faults;
    int64_t fault_count, restore_count, start_count, preemption_count;
};

extern struct world world;

/* main.c */
int64_t draw(int64_t below);
bool one_in(int64_t times);
void trace(const char *format, ...) PRINTF(1, 2);

/* disk.c. With `is_remote`, a failure ends the connection, and loses all that was not synced. */
struct disk *disk_new(bool is_remote);
void disk_free(struct disk *disk);
struct store *disk_open(struct disk *disk);
void disk_lose_unsynced(struct disk *disk);
void disk_copy(struct disk *to, struct disk *from);
void disk_refuse_writes(struct disk *disk, int64_t until_ms);
void disk_crash_after(struct disk *disk, int writes);
bool disk_has_failed(const struct disk *disk);

/* host.c */
void host_init(struct machine *host, int number);
void host_clear(struct machine *host);
void host_advance(struct machine *host);
void host_kill_daemon(struct machine *host, int64_t down_ms);
void host_cut_power(struct machine *host, int64_t down_ms);

/* database.c */
void database_init(void);
void database_clear(void);
void database_advance(void);
void database_back_up(void);
void database_restart(bool restored);
void database_on_commit(void);
void controller_kill(void);
void link_advance(struct machine *host);
void link_break(struct machine *host);

/* users.c */
void users_advance(void);
void users_clear(void);
void users_take_message(struct machine *host, const struct text *bytes);
bool users_are_waiting(void);

/* checker.c */
void checker_clear(void);
void check_id(int first_job, int count, int64_t number);
void check_start(struct machine *host, const struct execution *execution, struct job_id id);
void check_finish(const struct execution *execution);
job_listener check_event;
void check_all_ended(void);
