#include "nomad/serve.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "nomad/plugin.h"

/* Public, and the same for every Nomad: it only tells a plugin that it is being run as one. */
#define COOKIE "e4327c2e01eabfd75a8a67adb114fb34a757d57eee7728d857a8cec6e91a7255"

bool launched_by_nomad(void)
{
    const char *cookie = getenv("NOMAD_PLUGIN_MAGIC_COOKIE");
    return cookie && string_equal(cookie, COOKIE);
}

static char *socket_path_new(void)
{
    const char *folder = getenv("PLUGIN_UNIX_SOCKET_DIR");
    if (!folder || !*folder)
        folder = getenv("TMPDIR");
    unsigned long long name = 0;
    if (getrandom(&name, sizeof name, 0) < 0)
        name = (unsigned long long)getpid();
    return xasprintf("%s/gpulot-nomad-%016llx", folder && *folder ? folder : "/tmp", name);
}

static void on_stop(evutil_socket_t fd, short events, void *base)
{
    (void)fd, (void)events;
    event_base_loopexit(base, NULL);
}

static void run(struct event_base *base, int agent)
{
    struct event *terminated = evsignal_new(base, SIGTERM, on_stop, base);
    struct event *orphaned = event_new(base, agent, EV_READ, on_stop, base);
    event_add(terminated, NULL);
    if (agent >= 0)
        event_add(orphaned, NULL);
    event_base_dispatch(base);
    event_free(orphaned);
    event_free(terminated);
}

int serve(struct event_base *base, const struct host_identity *host, const struct config *settings,
          struct error *err)
{
    /* Ctrl-C in the agent's terminal reaches us too, and Nomad would relaunch us as it stops. */
    signal(SIGINT, SIG_IGN);
    signal(SIGPIPE, SIG_IGN);
    /* Exit with the agent, or we would lock out the next plugin. Without pidfds, Nomad ends us. */
    AUTO_CLOSE int agent = (int)syscall(SYS_pidfd_open, getppid(), 0);

    AUTO_FREE char *path = socket_path_new();
    struct plugin *plugin = plugin_new(base, host, settings, path, err);
    if (!plugin)
        return -1;
    /* The versions of go-plugin's own protocol and of Nomad's, then where and how we listen. */
    int result = dprintf(STDOUT_FILENO, "1|2|unix|%s|grpc\n", path) < 0
                     ? error_errno(err, errno, "cannot greet Nomad")
                     : 0;
    if (result == 0)
        run(base, agent);
    plugin_free(plugin);
    return result;
}
