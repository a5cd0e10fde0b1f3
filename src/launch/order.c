#include "launch/order.h"

#include <errno.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/units.h"

/* Those that users raise for training runs. Caps on time and memory are a login's, not a job's. */
static const struct {
    const char *name;
    int resource;
} limits[] = {
    {"core", RLIMIT_CORE},
    {"memlock", RLIMIT_MEMLOCK},
    {"nofile", RLIMIT_NOFILE},
    {"stack", RLIMIT_STACK},
};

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
    return caller;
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
    AUTO_FREE char *directory = json_get_bytes(caller, "directory");
    if (directory && chdir(directory) < 0)
        return error_errno(err, errno, "cannot enter %s", directory);
    return 0;
}
