/* pbsnodes: the host and its cards, and taking it out of service. */
#include <inttypes.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/log.h"
#include "base/output.h"
#include "pbs/attributes.h"
#include "pbs/commands.h"
#include "pbs/job.h"
#include "pbs/notation.h"

static const char *gpu_mode_of(const json_t *gpu)
{
    static const char *const names[] = {"Unknown", "Default", "Exclusive_Process",
                                        "Exclusive_Thread", "Prohibited"};
    return names[compute_mode_from_name(json_get_string(gpu, "compute_mode", ""))];
}

static bool is_shared_by(const json_t *holder, const json_t *jobs)
{
    for (size_t i = 0; i < json_array_size(jobs); i++) {
        const json_t *report = json_array_get(jobs, i);
        if (json_equal(json_object_get(report, "id"), json_object_get(holder, "id")) &&
            json_get_integer(report, "max_tenants", 0) > 1)
            return true;
    }
    return json_is_integer(json_object_get(holder, "share_mib"));
}

static const char *gpu_state_of(const json_t *gpu, const json_t *jobs)
{
    const json_t *holder = json_array_get(json_object_get(gpu, "jobs"), 0);
    if (holder)
        return is_shared_by(holder, jobs) ? "Shared" : "Exclusive";
    bool usable = string_equal(json_get_string(gpu, "health", ""), "healthy") &&
                  !json_get_string(gpu, "claim", NULL) && !json_get_string(gpu, "outsiders", NULL);
    return usable ? "Unallocated" : "Unavailable";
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
        text_addf(&status, "gpu_mode=%s;gpu_state=%s,", gpu_mode_of(gpu), gpu_state_of(gpu, jobs));
    }
    text_addf(&status, "driver_ver=%s", cell_of(json_object_get(node, "driver"), "version").text);
    return json_from_bytes(status.data);
}

/* Adds SLOT/ID for each CPU that is counted, and returns how many are. */
static int64_t list_jobs(const json_t *jobs, const char *server, struct text *list)
{
    int64_t slot = 0;
    for (size_t i = 0; i < json_array_size(jobs); i++) {
        AUTO_JOB struct pbs_job job;
        pbs_job_read(&job, json_array_get(jobs, i));
        AUTO_FREE char *id = pbs_id_text(job.id, false, server);
        int64_t cpu_milli = 0;
        for (size_t j = 0; j < json_array_size(job.tasks); j++)
            cpu_milli += json_get_integer(json_array_get(job.tasks, j), "cpu_milli", 0);
        for (; cpu_milli > 0; cpu_milli -= 1000)
            text_addf(list, "%s%" PRId64 "/%s", list->length ? "," : "", slot++, id);
    }
    return slot;
}

static json_t *attributes_of(const struct pbs_door *door, const struct pbs_host *host,
                             const json_t *node, const json_t *jobs)
{
    AUTO_TEXT struct text list = {0};
    AUTO_STRINGS struct strings properties = {0};
    pbs_host_properties(host, &properties);
    AUTO_FREE char *joined = strings_join(&properties, ",");
    int64_t cpus = host->cpu_milli == UNKNOWN ? UNKNOWN : host->cpu_milli / 1000;
    bool full = list_jobs(jobs, door->server, &list) >= cpus && cpus != UNKNOWN;
    const char *note = json_get_string(node, "drain_reason", NULL);
    const char *state =
        note ? (full ? "offline,job-exclusive" : "offline") : (full ? "job-exclusive" : "free");
    json_t *attributes = json_pack("{ss}", "state", state);
    if (cpus != UNKNOWN)
        json_object_set_new(attributes, "np", json_integer(cpus));
    if (properties.count)
        json_object_set_new(attributes, "properties", json_from_bytes(joined));
    json_object_set_new(attributes, "ntype", json_string("cluster"));
    if (list.length)
        json_object_set_new(attributes, "jobs", json_from_bytes(list.data));
    AUTO_TEXT struct text status = {0};
    text_addf(&status, "opsys=linux,state=%s", full ? "busy" : "free");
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

struct wish {
    bool given[128]; /* by letter */
    const char *note;
    const char *state; /* that -l lists */
    char **names;
};

static bool is_listed(const char *state, const char *wanted)
{
    bool offline = strstr(state, "offline");
    if (!wanted)
        return offline;
    if (string_equal(wanted, "active") || string_equal(wanted, "busy"))
        wanted = "job-exclusive";
    return string_equal(wanted, "all") || strstr(state, wanted) ||
           (string_equal(wanted, "up") && !offline);
}

static int print_node(struct pbs_door *door, const struct wish *wish, const struct pbs_host *host,
                      const json_t *node, struct error *err)
{
    AUTO_JSON json_t *jobs = session_jobs(&door->session, json_pack("{sb}", "detail", true), err);
    if (!jobs)
        return -1;
    AUTO_JSON json_t *attributes = attributes_of(door, host, node, jobs);
    const char *state = json_get_string(attributes, "state", "");
    if (wish->given['x']) {
        AUTO_JSON json_t *records = json_pack("{sO}", host->name, attributes);
        pbs_attributes_print_xml(records, "Node", "name");
    } else if (!wish->given['l']) {
        print_line("%s", host->name);
        pbs_attributes_print(attributes, 5, false);
    } else if (is_listed(state, wish->state)) {
        const char *note = wish->given['n'] ? json_get_string(attributes, "note", "") : "";
        print_line("%-20s %s%s%s", host->name, state, *note ? "  " : "", note);
    }
    return 0;
}

static int change_node(struct pbs_door *door, const struct wish *wish, const json_t *node,
                       struct error *err)
{
    bool offline = json_get_string(node, "drain_reason", NULL);
    bool back = wish->given['c'] || wish->given['r'];
    if (wish->note && *wish->note && (back || !(offline || wish->given['o'])))
        return error_set(err, ERROR_REFUSED, "only a node that is offline has a note");
    if (!back && (offline ? !wish->note : !wish->given['o']))
        return 0;
    AUTO_JSON json_t *reply =
        session_ask(&door->session,
                    json_pack("{ss s[O] so}", "op", back ? "resume" : "drain", "targets",
                              json_object_get(node, "host"), "reason", json_from_bytes(wish->note)),
                    err);
    return reply ? 0 : -1;
}

static int serve(struct pbs_door *door, const struct wish *wish, bool changes, struct error *err)
{
    AUTO_JSON json_t *node = session_ask(&door->session, json_pack("{ss}", "op", "status"), err);
    if (!node)
        return -1;
    AUTO_HOST struct pbs_host host = {0};
    pbs_host_read(&host, node, &door->config->pbs);
    for (char **name = wish->names; *name; name++) {
        if (!pbs_same_host(*name, host.name))
            return error_set(err, ERROR_NOT_FOUND, "Unknown node %.80s; the only one is %s", *name,
                             host.name);
    }
    return changes ? change_node(door, wish, node, err) : print_node(door, wish, &host, node, err);
}

int pbs_pbsnodes(struct pbs_door *door, int argc, char **argv)
{
    static const char *const states[] = {"active",        "all",     "busy",    "down", "free",
                                         "job-exclusive", "offline", "unknown", "up"};
    struct wish wish = {0};
    for (int letter; (letter = getopt(argc, argv, "aclnN:orx")) != -1;) {
        if (letter == '?')
            return PBS_MISUSED;
        wish.given[letter] = true;
        wish.note = letter == 'N' ? optarg : wish.note;
    }
    wish.names = argv + optind;
    if (wish.given['l'] && *wish.names && string_index(states, ARRAY_LEN(states), *wish.names) >= 0)
        wish.state = *wish.names++;
    bool back = wish.given['c'] || wish.given['r'], changes = back || wish.given['o'] || wish.note;
    if ((changes && !*wish.names) || (back && wish.given['o']))
        return PBS_MISUSED;
    struct error err;
    if (serve(door, &wish, changes, &err) == 0)
        return 0;
    log_notice("%s", err.text);
    return 1;
}
