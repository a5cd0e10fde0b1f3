#include "launch/caller.h"

#include <errno.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "api/message.h"
#include "base/alloc.h"
#include "base/units.h"
#include "launch/mounts.h"
#include "launch/tree.h"
#include "launch/variables.h"

int caller_capture(struct process_attrs *attrs, struct error *err)
{
    *attrs = (struct process_attrs){true, getcwd(NULL, 0), .umask = umask(0),
                                    .nice = getpriority(PRIO_PROCESS, 0)};
    umask(attrs->umask);
    if (!attrs->directory)
        return error_errno(err, errno, "cannot name the current directory");
    attrs->mount = mount_holding(attrs->directory);
    for (size_t i = 0; i < PROCESS_LIMIT_COUNT; i++) {
        struct rlimit limit = {0};
        attrs->has_limit[i] = getrlimit(process_limits[i].resource, &limit) == 0;
        attrs->limits[i] = limit.rlim_cur;
        attrs->has_hard_limit[i] = attrs->has_limit[i] && limit.rlim_max != RLIM_INFINITY;
        attrs->hard_limits[i] = limit.rlim_max;
    }
    sched_getaffinity(0, sizeof attrs->cpus, &attrs->cpus);
    return 0;
}

const char *caller_out_of_reach(const struct process_attrs *attrs)
{
    for (size_t i = 0; i < PROCESS_LIMIT_COUNT; i++) {
        struct rlimit limit;
        if (attrs->has_limit[i] && getrlimit(process_limits[i].resource, &limit) == 0 &&
            attrs->limits[i] > limit.rlim_max)
            return process_limits[i].name;
    }
    return attrs->present && attrs->nice < getpriority(PRIO_PROCESS, 0) && geteuid() != 0 ? "nice"
                                                                                          : NULL;
}

void caller_restore(const struct process_attrs *attrs)
{
    umask(attrs->present ? attrs->umask : 022);
    for (size_t i = 0; i < PROCESS_LIMIT_COUNT; i++) {
        struct rlimit limit;
        if (!attrs->has_limit[i] || getrlimit(process_limits[i].resource, &limit) < 0)
            continue;
        if (attrs->has_hard_limit[i])
            limit.rlim_max = MIN(attrs->hard_limits[i], limit.rlim_max);
        limit.rlim_cur = MIN(attrs->limits[i], limit.rlim_max);
        setrlimit(process_limits[i].resource, &limit);
    }
    setpriority(PRIO_PROCESS, 0, attrs->nice);
    sched_setaffinity(0, sizeof attrs->cpus, &attrs->cpus); /* an empty set changes nothing */
}

enum start_obstacle caller_judge_failure(const char *path, struct error *err)
{
    static const int passing[] = {EIO,          ESTALE,    ENOTCONN, EHOSTDOWN,
                                  EHOSTUNREACH, ETIMEDOUT, ENODEV,   ENFILE};
    for (size_t i = 0; i < ARRAY_LEN(passing); i++) {
        if (errno == passing[i])
            return OBSTACLE_PASSING;
    }
    AUTO_FREE char *missing = mount_missing_above(path);
    if (missing)
        error_wrap(err, "%s is not mounted", missing);
    return missing ? OBSTACLE_PASSING : OBSTACLE_LASTING;
}

enum start_obstacle caller_enter_directory(const struct process_attrs *attrs, struct error *err)
{
    if (!attrs->directory || chdir(attrs->directory) == 0) {
        /* A mount point is there whether or not anything is mounted on it. */
        AUTO_FREE char *missing = attrs->mount ? mount_missing_above(attrs->mount) : NULL;
        if (missing)
            error_set(err, ERROR_BUSY, "%s is not mounted", missing);
        return missing ? OBSTACLE_PASSING : OBSTACLE_NONE;
    }
    error_errno(err, errno, "cannot enter %s", attrs->directory);
    if (caller_judge_failure(attrs->directory, err) == OBSTACLE_PASSING)
        return OBSTACLE_PASSING;
    if (!attrs->mount || attrs->from_other_host || mount_is_present(attrs->mount))
        return OBSTACLE_LASTING;
    error_wrap(err, "%s is not mounted", attrs->mount);
    return OBSTACLE_PASSING;
}

/* `ours_name` is the variable in which a gpulot job has the same value, if gpulot set this one. */
static void add_mask(json_t *masks, const char *name, const char *ours_name)
{
    const char *value = getenv(name), *ours = getenv(ours_name);
    if (value)
        json_object_set_new(masks, name,
                            json_pack("{so sb}", "value", json_from_bytes(value), "ours",
                                      ours && string_equal(ours, value)));
}

json_t *caller_request(const char *op)
{
    json_t *masks = json_object();
    add_mask(masks, "CUDA_VISIBLE_DEVICES", OWN_MASK_VARIABLE);
    add_mask(masks, "NVIDIA_VISIBLE_DEVICES", "GPULOT_GPUS");
    add_mask(masks, "ROCR_VISIBLE_DEVICES", OWN_ROCR_MASK_VARIABLE);
    add_mask(masks, "HIP_VISIBLE_DEVICES", OWN_HIP_MASK_VARIABLE);
    json_t *body = json_pack("{ss so}", "op", op, "masks", masks);
    body_add_nonce(body);
    if (getenv(TOKEN_VARIABLE))
        json_object_set_new(body, "tokens", json_from_bytes(getenv(TOKEN_VARIABLE)));
    return body;
}

json_t *caller_steering_request(const char *op)
{
    json_t *body = caller_request(op);
    json_object_del(body, "masks");
    body_needs_steering(body);
    return body;
}
