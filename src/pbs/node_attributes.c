#include "pbs/node_attributes.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/output.h"

/* The report of the first job on the card, or NULL. */
static const json_t *holder_of(const json_t *gpu, const json_t *jobs)
{
    const json_t *holder = json_array_get(json_object_get(gpu, "jobs"), 0);
    for (size_t i = 0; holder && i < json_array_size(jobs); i++) {
        const json_t *report = json_array_get(jobs, i);
        if (json_equal(json_object_get(report, "id"), json_object_get(holder, "id")))
            return report;
    }
    return NULL;
}

/* Another host tells the cluster only the mode that a card has between jobs. */
static const char *gpu_mode_of(const json_t *gpu, const json_t *jobs, bool live)
{
    static const char *const names[] = {"Unknown", "Default", "Exclusive_Process",
                                        "Exclusive_Thread", "Prohibited"};
    const char *mode = json_get_string(gpu, "compute_mode", "");
    if (!live)
        mode = json_get_string(holder_of(gpu, jobs), "mode", mode);
    return names[compute_mode_from_name(mode)];
}

static const char *gpu_state_of(const json_t *gpu, const json_t *jobs, bool down)
{
    const json_t *holder = json_array_get(json_object_get(gpu, "jobs"), 0);
    bool shared = json_get_integer(holder_of(gpu, jobs), "max_tenants", 0) > 1 ||
                  json_is_integer(json_object_get(holder, "share_mib"));
    if (holder)
        return shared ? "Shared" : "Exclusive";
    bool usable = !down && string_equal(json_get_string(gpu, "health", ""), "healthy") &&
                  !json_get_string(gpu, "claim", NULL) && !json_get_string(gpu, "withheld", NULL) &&
                  !json_get_string(gpu, "outsiders", NULL);
    return usable ? "Unallocated" : "Unavailable";
}

static bool is_down(const json_t *node)
{
    return string_equal(json_get_string(node, "state", ""), "silent");
}

static json_t *gpu_status_of(const json_t *node, const json_t *jobs)
{
    static const struct {
        const char *theirs, *ours, *unit;
    } keys[] = {
        {"gpu_id", "pci_bus_id", ""},
        {"gpu_uuid", "uuid", ""},
        {"gpu_product_name", "name", ""},
        {"gpu_memory_total", "memory_mib", " MB"},
        {"gpu_memory_used", "memory_used_mib", " MB"},
    };
    const json_t *gpus = json_object_get(node, "gpus");
    AUTO_TEXT struct text status = {0};
    for (size_t i = 0; i < json_array_size(gpus); i++) {
        const json_t *gpu = json_array_get(gpus, i);
        text_addf(&status, "gpu[%s]=", cell_of(gpu, "index").text);
        for (size_t j = 0; j < ARRAY_LEN(keys); j++) {
            if (!json_is_null(json_object_get(gpu, keys[j].ours)))
                text_addf(&status, "%s=%s%s;", keys[j].theirs, cell_of(gpu, keys[j].ours).text,
                          keys[j].unit);
        }
        text_addf(&status, "gpu_mode=%s;gpu_state=%s,",
                  gpu_mode_of(gpu, jobs, json_get_bool(node, "live")),
                  gpu_state_of(gpu, jobs, is_down(node)));
    }
    text_addf(&status, "driver_ver=%s", cell_of(json_object_get(node, "driver"), "version").text);
    return json_from_bytes(status.data);
}

/* Adds SLOT/ID for each of the host's CPUs that is counted, and returns how many are. */
static int64_t list_jobs(const struct batch_client *client, const json_t *jobs, const char *host,
                         struct text *list)
{
    int64_t slot = 0;
    for (size_t i = 0; i < json_array_size(jobs); i++) {
        const json_t *report = json_array_get(jobs, i), *tasks = json_object_get(report, "tasks");
        int64_t cpu_milli = 0;
        for (size_t j = 0; j < json_array_size(tasks); j++) {
            const json_t *task = json_array_get(tasks, j);
            if (string_equal(json_get_string(task, "host", ""), host))
                cpu_milli += json_get_integer(task, "cpu_milli", 0);
        }
        struct job_id id;
        if (!cpu_milli || job_id_parse(json_get_string(report, "id", ""), &id, NULL) < 0)
            continue;
        AUTO_FREE char *text = pbs_id_text(id, false, batch_client_server(client, id));
        for (; cpu_milli > 0; cpu_milli -= 1000)
            text_addf(list, "%s%" PRId64 "/%s", list->length ? "," : "", slot++, text);
    }
    return slot;
}

/* `busy` is the dialect's word for a host with no CPU left, or NULL if it has one. */
static json_t *state_of(const json_t *node, const char *busy)
{
    const char *words[] = {is_down(node) ? "down" : NULL,
                           json_get_string(node, "drain_reason", NULL) ? "offline" : NULL, busy};
    AUTO_TEXT struct text state = {0};
    for (size_t i = 0; i < ARRAY_LEN(words); i++) {
        if (words[i])
            text_addf(&state, "%s%s", state.length ? "," : "", words[i]);
    }
    return json_string(state.length ? state.data : "free");
}

json_t *pbs_node_attributes_torque(const struct batch_client *client, const struct batch_host *host,
                                   const json_t *jobs)
{
    const json_t *node = host->node;
    AUTO_TEXT struct text list = {0};
    AUTO_STRINGS struct strings properties = {0};
    batch_host_properties(host, &properties);
    AUTO_FREE char *joined = strings_join(&properties, ",");
    int64_t cpus = host->cpu_milli == UNKNOWN ? UNKNOWN : host->cpu_milli / 1000;
    bool full = list_jobs(client, jobs, host->name, &list) >= cpus && cpus != UNKNOWN;
    const char *note = json_get_string(node, "drain_reason", NULL);
    json_t *attributes = json_pack("{so}", "state", state_of(node, full ? "job-exclusive" : NULL));
    if (cpus != UNKNOWN)
        json_object_set_new(attributes, "np", json_integer(cpus));
    if (properties.count)
        json_object_set_new(attributes, "properties", json_from_bytes(joined));
    json_object_set_new(attributes, "ntype", json_string("cluster"));
    if (list.length)
        json_object_set_new(attributes, "jobs", json_from_bytes(list.data));
    AUTO_TEXT struct text status = {0};
    text_addf(&status, "opsys=linux,state=%s", is_down(node) ? "down" : full ? "busy" : "free");
    if (cpus != UNKNOWN)
        text_addf(&status, ",ncpus=%" PRId64, cpus);
    if (json_get_integer(node, "ram_mib", UNKNOWN) != UNKNOWN)
        text_addf(&status, ",physmem=%" PRId64 "kb", json_get_integer(node, "ram_mib", 0) * 1024);
    json_object_set_new(attributes, "status", json_string(status.data));
    if (note)
        json_object_set_new(attributes, "note", json_string(note));
    size_t gpu_count = json_array_size(json_object_get(node, "gpus"));
    json_object_set_new(attributes, "gpus", json_integer((json_int_t)gpu_count));
    if (gpu_count)
        json_object_set_new(attributes, "gpu_status", gpu_status_of(node, jobs));
    return attributes;
}

/* What jobs have of one host. RAM is known only of those from qsub. */
struct usage {
    int64_t cpus, ram_mib, gpus;
    json_t *ids; /* of those jobs */
};

static void add_usage(const struct batch_client *client, const json_t *report, const char *host,
                      struct usage *usage)
{
    AUTO_JOB struct batch_job job;
    batch_job_read(&job, &pbs_dialect, report);
    AUTO_FREE char *id = pbs_id_text(job.id, false, batch_client_server(client, job.id));
    bool is_here = false;
    int64_t cpu_milli = 0;
    for (size_t i = 0; i < json_array_size(job.tasks); i++) {
        const json_t *task = json_array_get(job.tasks, i);
        if (!string_equal(json_get_string(task, "host", ""), host))
            continue;
        is_here = true;
        cpu_milli += json_get_integer(task, "cpu_milli", 0);
        usage->ram_mib += json_get_integer(task, "ram_mib", 0);
    }
    usage->cpus += (cpu_milli + 999) / 1000;
    if (is_here)
        json_array_append_new(usage->ids, json_from_bytes(id));
}

static void put_amounts(json_t *resources, int64_t ram_mib, int64_t cpus, int64_t gpus)
{
    if (ram_mib != UNKNOWN)
        json_object_set_new(resources, "mem", json_sprintf("%" PRId64 "kb", ram_mib * 1024));
    if (cpus != UNKNOWN)
        json_object_set_new(resources, "ncpus", json_integer(cpus));
    json_object_set_new(resources, "ngpus", json_integer(gpus));
}

json_t *pbs_node_attributes_pro(const struct batch_client *client, const struct batch_host *host,
                                const json_t *jobs)
{
    const json_t *node = host->node, *gpus = json_object_get(node, "gpus");
    AUTO_JSON json_t *ids = json_array();
    struct usage usage = {.ids = ids};
    for (size_t i = 0; i < json_array_size(jobs); i++)
        add_usage(client, json_array_get(jobs, i), host->name, &usage);
    for (size_t i = 0; i < json_array_size(gpus); i++)
        usage.gpus += json_array_size(json_object_get(json_array_get(gpus, i), "jobs")) > 0;
    int64_t cpus = host->cpu_milli == UNKNOWN ? UNKNOWN : host->cpu_milli / 1000;
    json_t *available =
        json_pack("{ss ss ss}", "arch", "linux", "host", host->name, "vnode", host->name);
    json_t *assigned = json_object();
    put_amounts(available, json_get_integer(node, "ram_mib", UNKNOWN), cpus,
                (int64_t)json_array_size(gpus));
    put_amounts(assigned, usage.ram_mib, usage.cpus, usage.gpus);
    const char *busy = cpus != UNKNOWN && usage.cpus >= cpus ? "job-busy" : NULL;
    return json_pack("{ss ss so so* sO* so so ss*}", "Mom", host->name, "ntype", "PBS", "state",
                     state_of(node, busy), "pcpus", cpus == UNKNOWN ? NULL : json_integer(cpus),
                     "jobs", json_array_size(ids) ? ids : NULL, "resources_available", available,
                     "resources_assigned", assigned, "comment",
                     json_get_string(node, "drain_reason", NULL));
}
