/* gpulot-web - serves the web page and the HTTP API. `gpulot web` executes it. */
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "api/session.h"
#include "base/alloc.h"
#include "base/log.h"
#include "base/program.h"
#include "base/units.h"
#include "http/server.h"
#include "web/server.h"

#define USUAL_PORT 9410
#define LOOPBACK "127.0.0.1"

static const struct flag_rule options[] = {
    {"port", "N", "by default 9410, or any that is free; 0 is any"},
    {"address", "IP", "where to listen; by default " LOOPBACK},
    {"public", NULL, "need no token, change nothing, and show no command or log"},
    {"allow-host", "NAME,...", "other names by which browsers reach it, such as a proxy's"},
    {0},
};

static const struct program program = {
    .name = "gpulot web",
    .synopsis = "[--port N] [--address IP] [--public] [--allow-host NAME,...]",
    .summary = "serve a web page and an HTTP API for the cards and the queue",
    .details = "It prints the page's address, and serves until it is interrupted. The address\n"
               "has a token: whoever knows it can read your logs and cancel your jobs.\n",
    .examples = "  gpulot web\n"
                "  gpulot web --public --address 0.0.0.0 --port 9410\n",
    .syntax.options = {options},
};

struct setup {
    const char *address;
    int64_t port; /* or UNKNOWN */
    struct access access;
};

static void setup_clear(struct setup *setup)
{
    strings_clear(&setup->access.names);
}

static int add_allowed_names(struct strings *names, const struct arguments *arguments,
                             struct error *err)
{
    for (size_t i = 0; i < arguments->option_count; i++) {
        if (string_equal(arguments->options[i].name, "allow-host"))
            strings_split(names, arguments->options[i].value, ',');
    }
    for (size_t i = 0; i < names->count; i++) {
        if (!*names->items[i] || strpbrk(names->items[i], ":/* "))
            return error_set(err, ERROR_INVALID,
                             "--allow-host: '%.80s' is not a host's name; leave out any scheme and "
                             "port",
                             names->items[i]);
    }
    return 0;
}

static bool is_every_address(const char *address)
{
    return string_equal(address, "0.0.0.0") || string_equal(address, "::");
}

static int read_setup(struct setup *setup, const struct arguments *arguments, struct error *err)
{
    const char *address = option_value(arguments, "address");
    *setup = (struct setup){address ? address : LOOPBACK, UNKNOWN,
                            .access.is_public = option_given(arguments, "public")};
    struct strings *names = &setup->access.names;
    if (option_integer(arguments, "port", 0, UINT16_MAX, &setup->port, err) < 0 ||
        add_allowed_names(names, arguments, err) < 0)
        return -1;
    char own_name[HOST_NAME_MAX + 1] = "";
    gethostname(own_name, sizeof own_name - 1);
    strings_add(names, "localhost");
    strings_add(names, setup->address);
    strings_add(names, own_name);
    strings_addf(names, "%.*s", (int)strcspn(own_name, "."), own_name);
    random_name(setup->access.token);
    return 0;
}

/* Several users of one host may each want a page. */
static struct web *listen_somewhere(struct event_base *base, const struct setup *setup,
                                    const struct instance *instance, struct error *err)
{
    AUTO_FREE char *first =
        http_authority(setup->address, setup->port == UNKNOWN ? USUAL_PORT : (int)setup->port);
    struct web *web = web_new(base, first, instance, &setup->access, err);
    if (web || setup->port != UNKNOWN)
        return web;
    AUTO_FREE char *any = http_authority(setup->address, 0);
    return web_new(base, any, instance, &setup->access, err);
}

static int print_url(const struct setup *setup, int port, struct error *err)
{
    char own_name[HOST_NAME_MAX + 1] = "localhost";
    gethostname(own_name, sizeof own_name - 1);
    AUTO_FREE char *authority =
        http_authority(is_every_address(setup->address) ? own_name : setup->address, port);
    bool is_public = setup->access.is_public;
    printf("http://%s/%s%s\n", authority,
           is_public ? "" : "?token=", is_public ? "" : setup->access.token);
    return fflush(stdout) == 0 ? 0 : error_errno(err, errno, "cannot write to standard output");
}

static void on_signal(evutil_socket_t number, short what, void *base)
{
    (void)number, (void)what;
    event_base_loopbreak(base);
}

static int serve(const struct setup *setup, const struct instance *instance, struct error *err)
{
    struct event_base *base = event_base_new();
    if (!base)
        return error_errno(err, errno, "cannot make an event loop");
    signal(SIGPIPE, SIG_IGN);
    signal(SIGCHLD, SIG_DFL); /* workers are waited for */
    struct event *signals[] = {evsignal_new(base, SIGINT, on_signal, base),
                               evsignal_new(base, SIGTERM, on_signal, base)};
    for (size_t i = 0; i < ARRAY_LEN(signals); i++)
        event_add(signals[i], NULL);
    struct web *web = listen_somewhere(base, setup, instance, err);
    int result = web ? print_url(setup, web_port(web), err) : -1;
    if (result == 0)
        event_base_dispatch(base);
    web_free(web);
    for (size_t i = 0; i < ARRAY_LEN(signals); i++)
        event_free(signals[i]);
    event_base_free(base);
    return result;
}

int main(int argc, char **argv)
{
    AUTO_ARGUMENTS struct arguments arguments = {0};
    int status = program_start(&program, argv + (argc > 0), &arguments);
    if (status != PROGRAM_CONTINUE)
        return status;
    struct error err;
    AUTO(setup_clear) struct setup setup = {0};
    if (read_setup(&setup, &arguments, &err) < 0)
        return program_misused(&program, err.text);
    AUTO(session_close) struct session session = {0};
    if (session_open(&session, &err) == 0 && serve(&setup, &session.instance, &err) == 0)
        return 0;
    log_notice("%s", err.text);
    return 1;
}
