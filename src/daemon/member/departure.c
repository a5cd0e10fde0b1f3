/* A part's last steps before its launch. */
#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>

#include "base/alloc.h"
#include "base/environment.h"
#include "base/file.h"
#include "daemon/host/start.h"
#include "daemon/member/member.h"
#include "daemon/member/part.h"

/* With the database on this very host, there is no telling which way the others would come. */
static char *first_interface_address(void)
{
    struct ifaddrs *all = NULL;
    char text[INET_ADDRSTRLEN] = "";
    for (struct ifaddrs *it = getifaddrs(&all) == 0 ? all : NULL; it && !*text; it = it->ifa_next) {
        if (it->ifa_addr && it->ifa_addr->sa_family == AF_INET && (it->ifa_flags & IFF_RUNNING) &&
            !(it->ifa_flags & IFF_LOOPBACK))
            inet_ntop(AF_INET, &((struct sockaddr_in *)it->ifa_addr)->sin_addr, text, sizeof text);
    }
    freeifaddrs(all);
    return *text ? xstrdup(text) : NULL;
}

/* One that nothing has now; or torchrun's own, if the kernel will not say. */
static int free_port(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET};
    socklen_t size = sizeof address;
    AUTO_CLOSE int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    bool found = fd >= 0 && bind(fd, (struct sockaddr *)&address, size) == 0 &&
                 getsockname(fd, (struct sockaddr *)&address, &size) == 0;
    return found ? ntohs(address.sin_port) : 29500;
}

static json_t *make_rendezvous(const struct daemon *d)
{
    const char *known = d->config->node_address ? d->config->node_address : d->member->address;
    AUTO_FREE char *address = known ? xstrdup(known) : first_interface_address();
    return json_pack("{so si}", "address",
                     json_from_bytes(address ? address : d->instance.host.name), "port",
                     free_port());
}

bool part_may_start(struct daemon *d, struct run *run)
{
    struct part *part = run->job->submission->part;
    if (part->go || part->ready)
        return part->go;
    if (json_get_integer(part->order.body, "rank", 0) == 0)
        json_object_set_new(part->report, "rendezvous", make_rendezvous(d));
    part->ready = true;
    part->ready = run_store_again(d, run, NULL) == 0;
    return false;
}

/* What led to the submitter's daemon must lead to ours. */
static void add_site(const struct daemon *d, struct strings *changes)
{
    static const char *const names[] = {"GPULOT_SIMULATE",   "GPULOT_CLAIMS", "GPULOT_RUNTIME_DIR",
                                        "GPULOT_SYSTEM_DIR", "GPULOT_NODE",   "GPULOT_ALLOCATION"};
    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        const char *value = getenv(names[i]);
        strings_addf(changes, "%s%s%s", names[i], value ? "=" : "", value ? value : "");
    }
    const char *home = d->instance.system ? NULL : getenv("GPULOT_HOME");
    strings_addf(changes, "GPULOT_HOME%s%s", home ? "=" : "", home ? home : "");
}

/* torchrun reads each of its flags from a variable that begins with PET_. */
static void add_hosts(const struct job *job, struct strings *changes)
{
    const struct message *order = &job->submission->part->order;
    const json_t *rendezvous = json_object_get(order->body, "rendezvous");
    AUTO_STRINGS struct strings hosts = {0}, all = {0};
    json_to_strings(json_object_get(order->body, "hosts"), &hosts);
    AUTO_FREE char *list = strings_join(&hosts, ",");
    int rank = (int)json_get_integer(order->body, "rank", 0);
    strings_addf(&all, "GPULOT_NODES=%s", list);
    strings_addf(&all, "GPULOT_NODE_RANK=%d", rank);
    for (int twice = 0; twice < 2; twice++) {
        const char *prefix = twice ? "PET_" : "";
        strings_addf(&all, "%sNNODES=%zu", prefix, hosts.count);
        strings_addf(&all, "%sNODE_RANK=%d", prefix, rank);
        strings_addf(&all, "%sNPROC_PER_NODE=%zu", prefix, MAX(job->ticket.grant.gpu_count, 1));
        strings_addf(&all, "%sMASTER_ADDR=%s", prefix, json_get_string(rendezvous, "address", ""));
        strings_addf(&all, "%sMASTER_PORT=%d", prefix,
                     (int)json_get_integer(rendezvous, "port", 0));
    }
    if (hosts.count > 1) {
        strings_add_all(changes, &all);
        return;
    }
    /* A job that one of several hosts has submitted must not take that one's place. */
    for (size_t i = 0; environment_get(&order->attachment, "GPULOT_NODES") && i < all.count; i++)
        strings_addf(changes, "%.*s", (int)strcspn(all.items[i], "="), all.items[i]);
}

/* A front door's own program may be installed elsewhere here, and CPUs are numbered by each host.
 */
static void move_command(const struct job *job, json_t *body)
{
    json_t *argv = json_object_get(body, "argv");
    AUTO_FREE char *program = json_to_bytes(json_array_get(argv, 0));
    if (job->submission->tagged && program && string_starts(basename(program), "gpulot-")) {
        AUTO_FREE char *ours = path_beside_program(basename(program));
        json_array_set_new(argv, 0, json_from_bytes(ours));
    }
    json_object_del(json_object_get(body, "caller"), "cpus");
}

int part_fill_order(struct daemon *d, const struct job *job, struct message *order,
                    struct error *err)
{
    struct message *given = &job->submission->part->order;
    json_t *body = given->body;
    AUTO_FREE char *name = json_get_bytes(body, "job_name"), *line = json_get_bytes(body, "line");
    AUTO_FREE char *script = json_get_bytes(body, "script");
    struct job_row row = {.id = job->ticket.id,
                          .submission = {.name = name, .terms = json_get_string(body, "terms", "")},
                          .line = line};
    if (start_describe(d, job, &row, script, order->body, err) < 0)
        return -1;
    json_t *manifest = json_object_get(order->body, "manifest");
    json_object_set(manifest, "tasks", json_object_get(body, "tasks"));
    json_object_set(manifest, "rank", json_object_get(body, "rank"));
    /* Such a job is led from its first host, and only that one needs its directory. */
    if (manifest && json_get_integer(body, "rank", 0) > 0)
        json_object_del(json_object_get(order->body, "caller"), "directory");
    json_object_del(order->body, "user");
    json_object_set_new(order->body, "spans",
                        json_boolean(json_array_size(json_object_get(body, "hosts")) > 1));

    AUTO_STRINGS struct strings changes = {0};
    add_hosts(job, &changes);
    if (!string_equal(json_get_string(json_object_get(body, "who"), "from", ""),
                      d->instance.host.name)) {
        add_site(d, &changes);
        move_command(job, order->body);
    }
    AUTO_JSON json_t *more = json_from_strings(&changes);
    json_array_extend(json_object_get(order->body, "variables"), more);
    if (!job_is_foreground(job)) {
        json_object_set(order->body, "user", json_object_get(body, "user"));
        text_add_bytes(&order->attachment, given->attachment.data, given->attachment.length);
    }
    return 0;
}
