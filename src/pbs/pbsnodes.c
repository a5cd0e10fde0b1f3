/* pbsnodes: the hosts and their cards, and taking them out of service. */
#include <inttypes.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/log.h"
#include "base/output.h"
#include "pbs/attributes.h"
#include "pbs/commands.h"
#include "pbs/notation.h"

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

static json_t *state_of(const json_t *node, bool full)
{
    const char *words[] = {is_down(node) ? "down" : NULL,
                           json_get_string(node, "drain_reason", NULL) ? "offline" : NULL,
                           full ? "job-exclusive" : NULL};
    AUTO_TEXT struct text state = {0};
    for (size_t i = 0; i < ARRAY_LEN(words); i++) {
        if (words[i])
            text_addf(&state, "%s%s", state.length ? "," : "", words[i]);
    }
    return json_string(state.length ? state.data : "free");
}

static json_t *attributes_of(const struct batch_client *client, const struct batch_host *host,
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
    json_t *attributes = json_pack("{so}", "state", state_of(node, full));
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

struct flags {
    bool given[128]; /* by letter */
    const char *note;
    const char *state; /* that -l lists */
    char **names;
};

static bool is_listed(const char *state, const char *wanted)
{
    bool out = strstr(state, "offline") || strstr(state, "down");
    if (!wanted)
        return out;
    if (string_equal(wanted, "active") || string_equal(wanted, "busy"))
        wanted = "job-exclusive";
    return string_equal(wanted, "all") || strstr(state, wanted) ||
           (string_equal(wanted, "up") && !out);
}

static bool is_wanted(const struct flags *flags, const struct batch_host *host)
{
    for (char **name = flags->names; *name; name++) {
        if (batch_same_host(*name, host->name))
            return true;
    }
    return !*flags->names;
}

static void print_node(const struct flags *flags, const char *name, json_t *attributes)
{
    const char *state = json_get_string(attributes, "state", "");
    if (!flags->given['l']) {
        print_line("%s", name);
        pbs_attributes_print(attributes, 5, false);
    } else if (is_listed(state, flags->state)) {
        const char *note = flags->given['n'] ? json_get_string(attributes, "note", "") : "";
        print_line("%-20s %s%s%s", name, state, *note ? "  " : "", note);
    }
}

static void keep_if_placed(json_t *job, void *jobs)
{
    if (json_object_get(job, "tasks"))
        json_array_append(jobs, job);
}

static int print_nodes(struct batch_client *client, const struct flags *flags,
                       const struct batch_hosts *hosts, struct error *err)
{
    AUTO_JSON json_t *jobs = json_array();
    if (session_each_job(&client->session, json_pack("{sb}", "detail", true), keep_if_placed, jobs,
                         err) < 0)
        return -1;
    AUTO_JSON json_t *records = json_object();
    for (const struct batch_host *host = hosts->items; host < hosts->items + hosts->count; host++) {
        if (!is_wanted(flags, host))
            continue;
        json_t *attributes = attributes_of(client, host, jobs);
        if (!flags->given['x'])
            print_node(flags, host->name, attributes);
        json_object_set_new(records, host->name, attributes);
    }
    if (flags->given['x'])
        pbs_attributes_print_xml(records, "Node", "name");
    return 0;
}

static int change_node(struct batch_client *client, const struct flags *flags, const json_t *node,
                       struct error *err)
{
    bool offline = json_get_string(node, "drain_reason", NULL);
    bool back = flags->given['c'] || flags->given['r'];
    if (flags->note && *flags->note && (back || !(offline || flags->given['o'])))
        return error_set(err, ERROR_REFUSED, "only a node that is offline has a note");
    if (!back && (offline ? !flags->note : !flags->given['o']))
        return 0;
    AUTO_JSON json_t *reply = session_ask(&client->session,
                                          json_pack("{ss s[O] so}", "op", back ? "resume" : "drain",
                                                    "targets", json_object_get(node, "host"),
                                                    "reason", json_from_bytes(flags->note)),
                                          err);
    return reply ? 0 : -1;
}

/* This host's cards can be read now, with the memory in use on them. */
static int refresh_own(struct batch_client *client, json_t *nodes, struct error *err)
{
    AUTO_JSON json_t *status =
        session_ask(&client->session, json_pack("{ss}", "op", "status"), err);
    for (size_t i = 0; status && i < json_array_size(nodes); i++) {
        json_t *node = json_array_get(nodes, i);
        if (json_equal(json_object_get(node, "host"), json_object_get(status, "host")))
            json_object_update_new(
                node, json_pack("{sO sb}", "gpus", json_object_get(status, "gpus"), "live", true));
    }
    return status ? 0 : -1;
}

static int check_name(const struct batch_hosts *hosts, const char *name, struct error *err)
{
    for (size_t i = 0; i < hosts->count; i++) {
        if (batch_same_host(name, hosts->items[i].name))
            return 0;
    }
    if (hosts->count != 1)
        return error_set(err, ERROR_NOT_FOUND, "Unknown node %.80s", name);
    return error_set(err, ERROR_NOT_FOUND, "Unknown node %.80s; the only one is %s", name,
                     hosts->items[0].name);
}

static int serve(struct batch_client *client, const struct flags *flags, bool changes,
                 struct error *err)
{
    AUTO_JSON json_t *nodes = batch_client_nodes(client, err);
    if (!nodes || (!changes && refresh_own(client, nodes, err) < 0))
        return -1;
    AUTO_HOSTS struct batch_hosts hosts = {0};
    batch_hosts_read(&hosts, nodes, &client->config->pbs);
    for (char **name = flags->names; *name; name++) {
        if (check_name(&hosts, *name, err) < 0)
            return -1;
    }
    if (!changes)
        return print_nodes(client, flags, &hosts, err);
    for (const struct batch_host *host = hosts.items; host < hosts.items + hosts.count; host++) {
        if (is_wanted(flags, host) && change_node(client, flags, host->node, err) < 0)
            return hosts.count > 1 ? error_wrap(err, "%s", host->name) : -1;
    }
    return 0;
}

int pbs_pbsnodes(struct batch_client *client, int argc, char **argv)
{
    static const char *const states[] = {"active",        "all",     "busy",    "down", "free",
                                         "job-exclusive", "offline", "unknown", "up"};
    struct flags flags = {0};
    for (int letter; (letter = getopt(argc, argv, "aclnN:orx")) != -1;) {
        if (letter == '?')
            return BATCH_MISUSED;
        flags.given[letter] = true;
        flags.note = letter == 'N' ? optarg : flags.note;
    }
    flags.names = argv + optind;
    if (flags.given['l'] && *flags.names &&
        string_index(states, ARRAY_LEN(states), *flags.names) >= 0)
        flags.state = *flags.names++;
    bool back = flags.given['c'] || flags.given['r'],
         changes = back || flags.given['o'] || flags.note;
    if ((changes && !*flags.names) || (back && flags.given['o']))
        return BATCH_MISUSED;
    struct error err;
    if (serve(client, &flags, changes, &err) == 0)
        return 0;
    log_notice("%s", err.text);
    return 1;
}
