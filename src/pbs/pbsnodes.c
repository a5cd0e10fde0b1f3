/* pbsnodes: the hosts and their cards, and taking them out of service. */
#include <inttypes.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/log.h"
#include "base/output.h"
#include "pbs/attributes.h"
#include "pbs/commands.h"
#include "pbs/node_attributes.h"

struct flags {
    bool given[128]; /* by letter */
    struct pbs_form form;
    const char *note, *server;
    const char *state; /* that -l lists */
    char **names;
};

static bool is_listed(const char *state, const char *wanted)
{
    bool out = strstr(state, "offline") || strstr(state, "down");
    if (!wanted)
        return out;
    if (string_equal(wanted, "active") || string_equal(wanted, "busy"))
        wanted = "job-";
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

static void print_state(const struct flags *flags, const char *name, const json_t *attributes)
{
    const char *state = json_get_string(attributes, "state", "");
    const char *note = json_get_string(attributes, "comment", "");
    note = flags->given['n'] ? json_get_string(attributes, "note", note) : note;
    if (is_listed(state, flags->state))
        print_line("%-20s %s%s%s", name, state, *note ? "  " : "", note);
}

static int64_t amount_of(const json_t *resources, const char *key)
{
    int64_t amount = json_get_integer(resources, key, 0);
    IGNORE(batch_size_parse(json_get_string(resources, key, ""), &amount, NULL));
    return string_equal(key, "mem") ? amount / 1024 : amount;
}

/* What the node has; with `with_free`, after what is free of it. Memory is in whole GiB. */
static struct label amount_label(const json_t *attributes, const char *key, bool with_free)
{
    const char *unit = string_equal(key, "mem") ? "gb" : "";
    int total = (int)amount_of(json_object_get(attributes, "resources_available"), key);
    int used = (int)amount_of(json_object_get(attributes, "resources_assigned"), key);
    struct label label;
    if (with_free)
        snprintf(label.text, sizeof label.text, "%d%s/%d%s", MAX(total - used, 0), unit, total,
                 unit);
    else
        snprintf(label.text, sizeof label.text, "%d%s", total, unit);
    return label;
}

#define SUMMARY_ROW "%-15s %-15s %-8s %-8s %-15s %-10s %8s %7s %7s %7s %s"
#define JOBS_ROW "%-15s %-15s %6s %5s %6s %12s %7s %7s %7s %s"

static void print_summary(json_t *records)
{
    print_line(SUMMARY_ROW, "vnode", "state", "OS", "hardware", "host", "queue", "mem", "ncpus",
               "nmics", "ngpus", "comment");
    puts("--------------- --------------- -------- -------- --------------- ---------- -------- "
         "------- ------- ------- ---------");
    const char *name;
    json_t *node;
    json_object_foreach (records, name, node)
        print_line(SUMMARY_ROW, name, json_get_string(node, "state", ""), "--", "--", name, "--",
                   amount_label(node, "mem", false).text, amount_label(node, "ncpus", false).text,
                   "0", amount_label(node, "ngpus", false).text,
                   json_get_string(node, "comment", "--"));
}

static void print_job_summary(json_t *records)
{
    printf("%56smem       ncpus   nmics   ngpus\n", "");
    puts("vnode           state           njobs   run   susp      f/t        f/t     f/t     f/t   "
         "jobs");
    puts("--------------- --------------- ------ ----- ------ ------------ ------- ------- ------- "
         "-------");
    const char *name;
    json_t *node;
    json_object_foreach (records, name, node) {
        AUTO_STRINGS struct strings ids = {0};
        json_to_strings(json_object_get(node, "jobs"), &ids);
        AUTO_FREE char *list = strings_join(&ids, ",");
        struct label count = integer_label((int64_t)ids.count);
        print_line(JOBS_ROW, name, json_get_string(node, "state", ""), count.text, count.text, "0",
                   amount_label(node, "mem", true).text, amount_label(node, "ncpus", true).text,
                   "0/0", amount_label(node, "ngpus", true).text, ids.count ? list : "--");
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
    static const struct pbs_record_kind kind = {"nodes", "", 5, "Node", "name"};
    /* A form that only one dialect has is in that dialect. */
    const bool *given = flags->given;
    bool pro = given['S'] || given['F'] || (pbs_client_is_pro(client) && !given['x']);
    AUTO_JSON json_t *records = json_object();
    for (size_t place = 0; place < hosts->count; place++) {
        const struct batch_host *host = &hosts->items[place];
        if (is_wanted(flags, host))
            json_object_set_new(
                records, host->name,
                (pro ? pbs_node_attributes_pro : pbs_node_attributes_torque)(client, host, jobs));
    }
    const char *name;
    json_t *attributes;
    if (flags->form.syntax != PBS_TEXT || !(given['S'] || given['l'])) {
        pbs_records_print(&flags->form, &kind, records, client->server);
    } else if (given['S']) {
        (given['j'] ? print_job_summary : print_summary)(records);
    } else {
        json_object_foreach (records, name, attributes)
            print_state(flags, name, attributes);
    }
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
    if (flags->server && pbs_client_check_server(client, flags->server, err) < 0)
        return -1;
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
    for (size_t place = 0; place < hosts.count; place++) {
        const struct batch_host *host = &hosts.items[place];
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
    for (int letter; (letter = getopt(argc, argv, "acC:D:F:HjlLnN:ors:Svx")) != -1;) {
        if (letter == '?' || pbs_form_read(&flags.form, letter, optarg) < 0)
            return BATCH_MISUSED;
        flags.given[letter] = true;
        flags.note = letter == 'N' || letter == 'C' ? optarg : flags.note;
        flags.server = letter == 's' ? optarg : flags.server;
    }
    flags.given['S'] = flags.given['S'] || flags.given['j'];
    if (flags.given['x'] && !flags.given['F'])
        flags.form.syntax = PBS_XML;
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
