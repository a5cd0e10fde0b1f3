#include "cluster/agent/launch_env.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "base/alloc.h"
#include "base/environment.h"
#include "base/file.h"

#define TORCHRUN_DEFAULT_PORT 29500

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

static int free_port(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET};
    socklen_t size = sizeof address;
    AUTO_CLOSE int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    bool found = fd >= 0 && bind(fd, (struct sockaddr *)&address, size) == 0 &&
                 getsockname(fd, (struct sockaddr *)&address, &size) == 0;
    return found ? ntohs(address.sin_port) : TORCHRUN_DEFAULT_PORT;
}

struct rendezvous launch_env_rendezvous(const struct agent *a)
{
    const struct local_node *n = a->node;
    const char *known = n->config->node_address ? n->config->node_address : a->address;
    AUTO_FREE char *address = known ? xstrdup(known) : first_interface_address();
    struct rendezvous rendezvous = {.port = free_port()};
    STRING_COPY(rendezvous.address, address ? address : n->instance->host.name);
    return rendezvous;
}

/* The variables that led to the submitter's daemon must lead to ours. */
static void add_instance_variables(const struct instance *instance, struct strings *changes)
{
    static const char *const names[] = {"GPULOT_SIMULATE",   "GPULOT_CLAIMS", "GPULOT_RUNTIME_DIR",
                                        "GPULOT_SYSTEM_DIR", "GPULOT_NODE",   "GPULOT_ALLOCATION"};
    for (size_t i = 0; i < ARRAY_LEN(names); i++)
        environment_add_change(changes, names[i], getenv(names[i]));
    environment_add_change(changes, "GPULOT_HOME", instance->system ? NULL : getenv("GPULOT_HOME"));
}

void launch_env_localise(const struct agent *a, struct job_launch *launch)
{
    const struct instance *instance = a->node->instance;
    struct job_spec *spec = &launch->spec;
    /* On its other hosts, a foreground job runs in the background. */
    if (launch->rank > 0)
        spec->client = JOB_SPEC_INIT.client;
    else if (spec->client.process.pid)
        STRING_COPY(spec->client.boot, a->node->boot);
    /* Such a job is led from its first host, and only that one needs its directory. */
    if (launch->rank > 0 && spec->exec.wants_manifest)
        free(TAKE(spec->exec.attrs.directory));
    if (string_equal(spec->origin.host, instance->host.name))
        return;

    add_instance_variables(instance, &launch->variables);
    CPU_ZERO(&spec->exec.attrs.cpus); /* each host numbers its own */
    spec->exec.attrs.from_other_host = true;
    char **program = spec->exec.argv.items;
    if (spec->exec.bundled_program && spec->exec.argv.count &&
        string_starts(basename(*program), "gpulot-")) {
        AUTO_FREE char *theirs = *program;
        *program = path_beside_program(basename(theirs));
    }
}
