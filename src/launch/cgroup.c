#include "launch/cgroup.h"

#include <errno.h>
#include <inttypes.h>
#include <mntent.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/process.h"
#include "launch/device_filter.h"

#define CPU_PERIOD_US INT64_C(100000)
#define CPU_LEAST_US 1000
#define PID_MAX_LEAST 32768
/* Use can fall short of a limit that it has hit by the largest single charge, a huge page. */
#define V1_CHARGE_BYTES (2 << 20)
#define SHELTER "supervisors"

enum hierarchy { UNIFIED, V1_DEVICES, V1_SYSTEMD, V1_CPU, V1_MEMORY, V1_PIDS, HIERARCHY_COUNT };

struct cgroups {
    char *roots[HIERARCHY_COUNT]; /* our folder in each that is mounted */
    bool v2_cpu, v2_memory, v2_pids;
    int64_t host_processes; /* the most that the kernel allows */
};

static PRINTF(4, 5) int put(const char *folder, const char *name, struct error *err,
                            const char *format, ...)
{
    AUTO_TEXT struct text value = {0};
    va_list arguments;
    va_start(arguments, format);
    text_addv(&value, format, arguments);
    va_end(arguments);
    AUTO_FREE char *path = xasprintf("%s/%s", folder, name);
    return file_write(path, text_get(&value), err);
}

/* NULL if the hierarchy is not mounted. */
static char *job_folder(const struct cgroups *cgroups, enum hierarchy hierarchy, const char *job)
{
    const char *root = cgroups->roots[hierarchy];
    return root ? xasprintf("%s/job-%s", root, job) : NULL;
}

static char *read_job_file(const struct cgroups *cgroups, enum hierarchy hierarchy, const char *job,
                           const char *name)
{
    AUTO_FREE char *folder = job_folder(cgroups, hierarchy, job);
    AUTO_FREE char *path = folder ? xasprintf("%s/%s", folder, name) : NULL;
    return path ? file_read_value(path) : NULL;
}

static void find_roots(struct cgroups *cgroups, const char *key)
{
    static const char *const options[HIERARCHY_COUNT] = {[V1_DEVICES] = "devices",
                                                         [V1_SYSTEMD] = "name=systemd",
                                                         [V1_CPU] = "cpu",
                                                         [V1_MEMORY] = "memory",
                                                         [V1_PIDS] = "pids"};
    FILE *mounts = setmntent("/proc/self/mounts", "re");
    for (const struct mntent *mount; mounts && (mount = getmntent(mounts));) {
        for (enum hierarchy h = 0; h < HIERARCHY_COUNT; h++) {
            bool matches = h == UNIFIED ? string_equal(mount->mnt_type, "cgroup2")
                                        : string_equal(mount->mnt_type, "cgroup") &&
                                              hasmntopt(mount, options[h]);
            if (!matches || cgroups->roots[h])
                continue;
            AUTO_FREE char *root = xasprintf("%s/gpulot-%s", mount->mnt_dir, key);
            /* Runtimes inside a job read their limits below here. */
            if ((mkdir(root, 0755) == 0 || errno == EEXIST) && chmod(root, 0755) == 0)
                cgroups->roots[h] = TAKE(root);
        }
    }
    if (mounts)
        endmntent(mounts);
}

static bool enable_v2(const char *root, const char *controller)
{
    return root && put(root, "../cgroup.subtree_control", NULL, "+%s", controller) == 0 &&
           put(root, "cgroup.subtree_control", NULL, "+%s", controller) == 0;
}

static int64_t read_kernel_limit(const char *name)
{
    AUTO_FREE char *path = xasprintf("/proc/sys/kernel/%s", name);
    AUTO_FREE char *text = file_read_value(path);
    int64_t most = PID_MAX_LEAST;
    IGNORE(integer_parse(text ? text : "", 1, INT32_MAX, &most, NULL));
    return most;
}

struct cgroups *cgroups_open(const char *key, struct error *err)
{
    struct cgroups *cgroups = xcalloc(1, sizeof *cgroups);
    find_roots(cgroups, key);
    cgroups->v2_cpu = !cgroups->roots[V1_CPU] && enable_v2(cgroups->roots[UNIFIED], "cpu");
    cgroups->v2_memory = !cgroups->roots[V1_MEMORY] && enable_v2(cgroups->roots[UNIFIED], "memory");
    cgroups->v2_pids = !cgroups->roots[V1_PIDS] && enable_v2(cgroups->roots[UNIFIED], "pids");
    cgroups->host_processes = MIN(read_kernel_limit("pid_max"), read_kernel_limit("threads-max"));
    int result = cgroups->roots[UNIFIED] || cgroups->roots[V1_DEVICES]
                     ? cgroup_create(cgroups, "trial", &(struct confinement){0}, err)
                     : error_set(err, ERROR_SYSTEM, "no cgroup hierarchy can be written to");
    cgroup_remove(cgroups, "trial");
    if (result == 0)
        return cgroups;
    cgroups_close(cgroups);
    return NULL;
}

void cgroups_close(struct cgroups *cgroups)
{
    for (enum hierarchy h = 0; cgroups && h < HIERARCHY_COUNT; h++) {
        AUTO_FREE char *root = cgroups->roots[h];
        AUTO_FREE char *shelter = root ? xasprintf("%s/" SHELTER, root) : NULL;
        if (shelter && (rmdir(shelter) == 0 || errno == ENOENT))
            rmdir(root);
    }
    free(cgroups);
}

bool cgroups_limit_cpus(const struct cgroups *cgroups)
{
    return cgroups->roots[V1_CPU] || cgroups->v2_cpu;
}

bool cgroups_limit_ram(const struct cgroups *cgroups)
{
    return cgroups->roots[V1_MEMORY] || cgroups->v2_memory;
}

int cgroups_move_launcher(const struct cgroups *cgroups, pid_t pid, struct error *err)
{
    /* A service manager finds a service's processes through one of these two. */
    static const enum hierarchy tracked[] = {UNIFIED, V1_SYSTEMD};
    for (size_t i = 0; i < ARRAY_LEN(tracked); i++) {
        const char *root = cgroups->roots[tracked[i]];
        AUTO_FREE char *folder = root ? xasprintf("%s/" SHELTER, root) : NULL;
        if (folder &&
            (folder_make(folder, 0755, err) < 0 || put(folder, "cgroup.procs", err, "%d", pid) < 0))
            return -1;
    }
    return 0;
}

static int limit_processes(const struct cgroups *cgroups, const char *folder, int64_t most,
                           struct error *err)
{
    most = most == UNKNOWN ? cgroups->host_processes / 2 : MIN(most, cgroups->host_processes);
    return most ? put(folder, "pids.max", err, "%" PRId64, most) : 0;
}

static int limit_v2(const struct cgroups *cgroups, const char *folder,
                    const struct confinement *confinement, struct error *err)
{
    int64_t quota_us = MAX(confinement->cpu_milli * CPU_PERIOD_US / 1000, CPU_LEAST_US);
    if (confinement->cpu_milli && cgroups->v2_cpu &&
        put(folder, "cpu.max", err, "%" PRId64 " %" PRId64, quota_us, CPU_PERIOD_US) < 0)
        return -1;
    if (confinement->ram_mib && cgroups->v2_memory) {
        if (put(folder, "memory.max", err, "%" PRId64 "M", confinement->ram_mib) < 0)
            return -1;
        put(folder, "memory.swap.max", NULL, "0"); /* absent where swap is not accounted */
    }
    if (cgroups->v2_pids && limit_processes(cgroups, folder, confinement->processes, err) < 0)
        return -1;
    return cgroups->roots[V1_DEVICES] ? 0 : devices_deny_v2(folder, &confinement->denied, err);
}

static int limit_v1_devices(const char *folder, const struct devices *denied, struct error *err)
{
    for (size_t i = 0; i < denied->count; i++) {
        if (put(folder, "devices.deny", err, "c %u:%u rwm", major(denied->numbers[i]),
                minor(denied->numbers[i])) < 0)
            return -1;
    }
    return 0;
}

static int limit(const struct cgroups *cgroups, enum hierarchy hierarchy, const char *folder,
                 const struct confinement *confinement, struct error *err)
{
    switch (hierarchy) {
    case UNIFIED:
        return limit_v2(cgroups, folder, confinement, err);
    case V1_DEVICES:
        return limit_v1_devices(folder, &confinement->denied, err);
    case V1_CPU:
        return put(folder, "cpu.cfs_quota_us", err, "%" PRId64,
                   MAX(confinement->cpu_milli * CPU_PERIOD_US / 1000, CPU_LEAST_US));
    case V1_MEMORY:
        if (put(folder, "memory.limit_in_bytes", err, "%" PRId64 "M", confinement->ram_mib) < 0)
            return -1;
        put(folder, "memory.memsw.limit_in_bytes", NULL, "%" PRId64 "M", confinement->ram_mib);
        return 0;
    case V1_PIDS:
        return limit_processes(cgroups, folder, confinement->processes, err);
    default:
        return 0;
    }
}

int cgroup_create(const struct cgroups *cgroups, const char *job,
                  const struct confinement *confinement, struct error *err)
{
    cgroup_remove(cgroups, job);
    for (enum hierarchy h = 0; h < HIERARCHY_COUNT; h++) {
        AUTO_FREE char *folder = job_folder(cgroups, h, job);
        if (!folder || (h == V1_CPU && !confinement->cpu_milli) ||
            (h == V1_MEMORY && !confinement->ram_mib))
            continue;
        if (mkdir(folder, 0755) < 0)
            return error_errno(err, errno, "cannot make the cgroup %s", folder);
        chmod(folder, 0755);
        if (limit(cgroups, h, folder, confinement, err) < 0)
            return -1;
    }
    return 0;
}

void cgroup_procs_files(const struct cgroups *cgroups, const char *job, struct strings *files)
{
    for (enum hierarchy h = 0; h < HIERARCHY_COUNT; h++) {
        AUTO_FREE char *folder = job_folder(cgroups, h, job);
        if (folder && access(folder, F_OK) == 0)
            strings_addf(files, "%s/cgroup.procs", folder);
    }
}

static void read_pids(const struct cgroups *cgroups, const char *job, struct strings *pids)
{
    AUTO_FREE char *listed =
        read_job_file(cgroups, cgroups->roots[UNIFIED] ? UNIFIED : V1_DEVICES, job, "cgroup.procs");
    if (listed && *listed)
        strings_split(pids, listed, '\n');
}

size_t cgroup_signal(const struct cgroups *cgroups, const char *job, int signal)
{
    AUTO_STRINGS struct strings pids = {0}, still = {0};
    read_pids(cgroups, job, &pids);
    if (!signal || !pids.count)
        return pids.count;
    AUTO_FREE char *unified = job_folder(cgroups, UNIFIED, job);
    if (signal == SIGKILL && unified && put(unified, "cgroup.kill", NULL, "1") == 0)
        return pids.count;
    /* Named between two readings of the list, so that no pid has changed hands. */
    AUTO_FREE struct process *processes = xcalloc(pids.count, sizeof *processes);
    for (size_t i = 0; i < pids.count; i++)
        processes[i] = process_identify((pid_t)strtol(pids.items[i], NULL, 10));
    read_pids(cgroups, job, &still);
    for (size_t i = 0; i < pids.count; i++) {
        if (strings_contain(&still, pids.items[i]))
            process_signal(processes[i], signal);
    }
    return pids.count;
}

/* `key` is a line's first word, with the newline before it and the space after. */
static bool has_counted(const char *counters, const char *key)
{
    const char *line = counters ? strstr(counters, key) : NULL;
    return line && strtol(line + strlen(key), NULL, 10) > 0;
}

static bool has_reached_v1_limit(const struct cgroups *cgroups, const char *job)
{
    AUTO_FREE char *peak = read_job_file(cgroups, V1_MEMORY, job, "memory.max_usage_in_bytes");
    AUTO_FREE char *most = read_job_file(cgroups, V1_MEMORY, job, "memory.limit_in_bytes");
    return peak && most && strtoll(peak, NULL, 10) >= strtoll(most, NULL, 10) - V1_CHARGE_BYTES;
}

enum oom_kill cgroup_oom_kill(const struct cgroups *cgroups, const char *job)
{
    AUTO_FREE char *events = cgroups->v2_memory
                                 ? read_job_file(cgroups, UNIFIED, job, "memory.events")
                                 : read_job_file(cgroups, V1_MEMORY, job, "memory.oom_control");
    if (!has_counted(events, "\noom_kill "))
        return OOM_NONE;
    bool at_limit =
        cgroups->v2_memory ? has_counted(events, "\noom ") : has_reached_v1_limit(cgroups, job);
    return at_limit ? OOM_OF_JOB : OOM_OF_HOST;
}

int cgroups_confine_logins(const struct cgroups *cgroups, const struct devices *denied,
                           struct error *err)
{
    const char *root = cgroups->roots[UNIFIED];
    if (!root)
        return error_set(err, ERROR_REFUSED, "this host has no cgroup v2");
    AUTO_FREE char *slice = xasprintf("%.*suser.slice", (int)(basename(root) - root), root);
    /* The filter bears our name, by which a later daemon finds it. */
    AUTO_FREE char *name = xasprintf("gpulot_%.8s", strrchr(root, '-') + 1);
    return devices_replace_filter(slice, name, denied, err);
}

void cgroup_remove(const struct cgroups *cgroups, const char *job)
{
    for (enum hierarchy h = 0; h < HIERARCHY_COUNT; h++) {
        AUTO_FREE char *folder = job_folder(cgroups, h, job);
        if (folder)
            rmdir(folder);
    }
}
