#include "job/process_attrs.h"

#include "base/alloc.h"

const struct process_limit process_limits[PROCESS_LIMIT_COUNT] = {
    {"as", RLIMIT_AS},         {"core", RLIMIT_CORE},   {"cpu", RLIMIT_CPU},
    {"data", RLIMIT_DATA},     {"fsize", RLIMIT_FSIZE}, {"memlock", RLIMIT_MEMLOCK},
    {"nofile", RLIMIT_NOFILE}, {"nproc", RLIMIT_NPROC}, {"stack", RLIMIT_STACK},
};

void process_attrs_clear(struct process_attrs *attrs)
{
    free(attrs->directory);
    free(attrs->mount);
    *attrs = (struct process_attrs){0};
}

/* The first and the last CPU of each range. */
static json_t *cpus_to_json(const cpu_set_t *cpus)
{
    json_t *ends = json_array();
    bool inside = false;
    for (size_t cpu = 0; cpu <= CPU_SETSIZE; cpu++) {
        if (inside != (CPU_ISSET(cpu, cpus) != 0)) {
            json_array_append_new(ends, json_integer((json_int_t)cpu - inside));
            inside = !inside;
        }
    }
    return ends;
}

static void cpus_from_json(cpu_set_t *cpus, const json_t *ends)
{
    for (size_t i = 0; i + 1 < MIN(json_array_size(ends), CPU_SETSIZE); i += 2) {
        size_t last = MIN((size_t)json_integer_value(json_array_get(ends, i + 1)), CPU_SETSIZE);
        for (size_t cpu = (size_t)json_integer_value(json_array_get(ends, i)); cpu <= last; cpu++)
            CPU_SET(cpu, cpus);
    }
}

json_t *process_attrs_to_json(const struct process_attrs *attrs)
{
    if (!attrs->present)
        return NULL;
    json_t *json =
        json_pack("{so si si so}", "directory", json_from_bytes(attrs->directory), "umask",
                  (int)attrs->umask, "nice", attrs->nice, "cpus", cpus_to_json(&attrs->cpus));
    json_t *hard = json_object();
    for (size_t i = 0; i < PROCESS_LIMIT_COUNT; i++) {
        if (attrs->has_limit[i])
            json_object_set_new(json, process_limits[i].name,
                                json_integer((json_int_t)attrs->limits[i]));
        if (attrs->has_hard_limit[i])
            json_object_set_new(hard, process_limits[i].name,
                                json_integer((json_int_t)attrs->hard_limits[i]));
    }
    json_object_set_new(json, "hard", hard);
    if (attrs->from_other_host)
        json_object_set_new(json, "from_other_host", json_true());
    if (attrs->mount)
        json_object_set_new(json, "mount", json_from_bytes(attrs->mount));
    return json;
}

void process_attrs_from_json(struct process_attrs *attrs, const json_t *json)
{
    process_attrs_clear(attrs);
    if (!json_is_object(json))
        return;
    attrs->present = true;
    attrs->directory = json_get_bytes(json, "directory");
    attrs->mount = json_get_bytes(json, "mount");
    attrs->from_other_host = json_get_bool(json, "from_other_host");
    attrs->umask = (mode_t)json_get_integer(json, "umask", 022) & 0777;
    attrs->nice = (int)json_get_integer(json, "nice", 0);
    cpus_from_json(&attrs->cpus, json_object_get(json, "cpus"));
    for (size_t i = 0; i < PROCESS_LIMIT_COUNT; i++) {
        const json_t *limit = json_object_get(json, process_limits[i].name);
        attrs->has_limit[i] = json_is_integer(limit);
        attrs->limits[i] = (rlim_t)json_integer_value(limit);
        const json_t *hard = json_object_get(json_object_get(json, "hard"), process_limits[i].name);
        attrs->has_hard_limit[i] = json_is_integer(hard);
        attrs->hard_limits[i] = (rlim_t)json_integer_value(hard);
    }
}
