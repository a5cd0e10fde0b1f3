#include "launch/order.h"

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

static const struct {
    const char *name;
    unsigned resource;
} limits[] = {
    {"as", RLIMIT_AS},         {"core", RLIMIT_CORE},   {"cpu", RLIMIT_CPU},
    {"data", RLIMIT_DATA},     {"fsize", RLIMIT_FSIZE}, {"memlock", RLIMIT_MEMLOCK},
    {"nofile", RLIMIT_NOFILE}, {"nproc", RLIMIT_NPROC}, {"stack", RLIMIT_STACK},
};

/* As first and last of each run of CPUs. */
static json_t *affinity_to_json(void)
{
    json_t *ends = json_array();
    cpu_set_t set;
    bool inside = false, known = sched_getaffinity(0, sizeof set, &set) == 0;
    for (size_t cpu = 0; known && cpu <= CPU_SETSIZE; cpu++) {
        if (inside != (CPU_ISSET(cpu, &set) != 0)) {
            json_array_append_new(ends, json_integer((json_int_t)cpu - inside));
            inside = !inside;
        }
    }
    return ends;
}

static void restore_affinity(const json_t *ends)
{
    cpu_set_t set;
    CPU_ZERO(&set);
    for (size_t i = 0; i + 1 < MIN(json_array_size(ends), CPU_SETSIZE); i += 2) {
        size_t last = MIN((size_t)json_integer_value(json_array_get(ends, i + 1)), CPU_SETSIZE);
        for (size_t cpu = (size_t)json_integer_value(json_array_get(ends, i)); cpu <= last; cpu++)
            CPU_SET(cpu, &set);
    }
    sched_setaffinity(0, sizeof set, &set); /* an empty set changes nothing */
}

json_t *caller_capture(struct error *err)
{
    AUTO_FREE char *directory = getcwd(NULL, 0);
    if (!directory) {
        error_errno(err, errno, "cannot name the current directory");
        return NULL;
    }
    mode_t mask = umask(0);
    umask(mask);
    json_t *caller =
        json_pack("{so si}", "directory", json_from_bytes(directory), "umask", (int)mask);
    for (size_t i = 0; i < ARRAY_LEN(limits); i++) {
        struct rlimit limit;
        if (getrlimit(limits[i].resource, &limit) == 0)
            json_object_set_new(caller, limits[i].name, json_integer((json_int_t)limit.rlim_cur));
    }
    json_object_set_new(caller, "nice", json_integer(getpriority(PRIO_PROCESS, 0)));
    json_object_set_new(caller, "cpus", affinity_to_json());
    return caller;
}

const char *caller_out_of_reach(const json_t *caller)
{
    for (size_t i = 0; i < ARRAY_LEN(limits); i++) {
        struct rlimit limit;
        if (getrlimit(limits[i].resource, &limit) == 0 &&
            (rlim_t)json_get_integer(caller, limits[i].name, 0) > limit.rlim_max)
            return limits[i].name;
    }
    return json_get_integer(caller, "nice", PRIO_MAX) < getpriority(PRIO_PROCESS, 0) &&
                   geteuid() != 0
               ? "nice"
               : NULL;
}

int caller_restore(const json_t *caller, struct error *err)
{
    umask((mode_t)json_get_integer(caller, "umask", 022) & 0777);
    for (size_t i = 0; i < ARRAY_LEN(limits); i++) {
        struct rlimit limit;
        if (getrlimit(limits[i].resource, &limit) < 0)
            continue;
        rlim_t asked = (rlim_t)json_get_integer(caller, limits[i].name, (int64_t)limit.rlim_cur);
        limit.rlim_cur = MIN(asked, limit.rlim_max);
        setrlimit(limits[i].resource, &limit);
    }
    setpriority(PRIO_PROCESS, 0, (int)json_get_integer(caller, "nice", 0));
    restore_affinity(json_object_get(caller, "cpus"));
    AUTO_FREE char *directory = json_get_bytes(caller, "directory");
    if (directory && chdir(directory) < 0)
        return error_errno(err, errno, "cannot enter %s", directory);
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
