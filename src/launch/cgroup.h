/* cgroup.h - a cgroup for each job, under v1, v2 or both. Needs root.
 *
 * They lie in gpulot-KEY at the top of each hierarchy, outside the daemon's own cgroup, so that
 * restarting its service ends neither jobs nor supervisors. */
#pragma once
#include "base/strings.h"
#include "launch/devices.h"

struct cgroups;

/* Fails unless it can confine a job to its devices. `key` keeps one daemon's apart from another's.
 */
struct cgroups *cgroups_open(const char *key, struct error *err);

/* Also removes our folders, if no job is left in them. */
void cgroups_close(struct cgroups *cgroups);

bool cgroups_limit_cpus(const struct cgroups *cgroups);
bool cgroups_limit_ram(const struct cgroups *cgroups);

/* Moves a process that starts jobs out of the daemon's cgroup. */
MUST_USE int cgroups_move_launcher(const struct cgroups *cgroups, pid_t pid, struct error *err);

/* Closes these devices to login sessions and users' own services, or with NULL opens them again. It
 * outlasts the daemon. ERROR_NOT_FOUND means that systemd has made no user.slice. */
MUST_USE int cgroups_confine_logins(const struct cgroups *cgroups, const struct devices *denied,
                                    struct error *err);

/* A limit of 0 is none, and one that this host cannot keep is left out. */
struct confinement {
    struct devices denied;
    int64_t cpu_milli, ram_mib;
    int64_t processes; /* and threads; UNKNOWN for half of what the host allows */
};

/* Below, `job` is a job's id. */
MUST_USE int cgroup_create(const struct cgroups *cgroups, const char *job,
                           const struct confinement *confinement, struct error *err);

/* Adds the files to which a pid is written to put it in the job's cgroup. */
void cgroup_procs_files(const struct cgroups *cgroups, const char *job, struct strings *files);

/* Sends `signal`, unless it is 0, to each process in it. Returns how many there are. */
size_t cgroup_signal(const struct cgroups *cgroups, const char *job, int signal);

/* Why the kernel killed one of its processes for want of memory, if it did. */
enum oom_kill { OOM_NONE, OOM_OF_JOB, OOM_OF_HOST };
enum oom_kill cgroup_oom_kill(const struct cgroups *cgroups, const char *job);

/* It must be empty. */
void cgroup_remove(const struct cgroups *cgroups, const char *job);
