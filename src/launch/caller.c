#include "launch/caller.h"

#include <errno.h>
#include <sched.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/units.h"
#include "launch/tree.h"
#include "launch/variables.h"

int caller_capture(struct process_attrs *attrs, struct error *err)
{
    *attrs = (struct process_attrs){true, getcwd(NULL, 0), umask(0),
                                    .nice = getpriority(PRIO_PROCESS, 0)};
    umask(attrs->umask);
    if (!attrs->directory)
        return error_errno(err, errno, "cannot name the current directory");
    for (size_t i = 0; i < PROCESS_LIMIT_COUNT; i++) {
        struct rlimit limit = {0};
        attrs->has_limit[i] = getrlimit(process_limits[i].resource, &limit) == 0;
        attrs->limits[i] = limit.rlim_cur;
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

int caller_restore(const struct process_attrs *attrs, struct error *err)
{
    umask(attrs->present ? attrs->umask : 022);
    for (size_t i = 0; i < PROCESS_LIMIT_COUNT; i++) {
        struct rlimit limit;
        if (!attrs->has_limit[i] || getrlimit(process_limits[i].resource, &limit) < 0)
            continue;
        limit.rlim_cur = MIN(attrs->limits[i], limit.rlim_max);
        setrlimit(process_limits[i].resource, &limit);
    }
    setpriority(PRIO_PROCESS, 0, attrs->nice);
    sched_setaffinity(0, sizeof attrs->cpus, &attrs->cpus); /* an empty set changes nothing */
    if (attrs->directory && chdir(attrs->directory) < 0)
        return error_errno(err, errno, "cannot enter %s", attrs->directory);
    return 0;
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
    uint64_t nonce;
    if (getrandom(&nonce, sizeof nonce, 0) == sizeof nonce)
        json_object_set_new(body, "nonce", json_integer((json_int_t)(nonce >> 1)));
    if (getenv(TOKEN_VARIABLE))
        json_object_set_new(body, "tokens", json_from_bytes(getenv(TOKEN_VARIABLE)));
    return body;
}
