/* gpulot-nomad - a Nomad device plugin for NVIDIA cards. docs/nomad.md is its manual. */
#include <errno.h>

#include "base/alloc.h"
#include "base/help.h"
#include "base/log.h"
#include "base/text.h"
#include "config/config.h"
#include "nomad/device_state.h"
#include "nomad/log.h"
#include "nomad/preview.h"
#include "nomad/serve.h"
#include "nomad/state.h"
#include "plugin/health_store.h"
#include "probe/probe.h"

#define EXIT_USAGE 2

static const char usage[] =
    "Usage: gpulot-nomad preview [--json] [KEY=VALUE...]\n"
    "       gpulot-nomad resume UUID [state_dir=FOLDER]\n"
    "       gpulot-nomad withdraw [state_dir=FOLDER]\n"
    "\n"
    "A Nomad device plugin. Nomad runs it from its plugin_dir, without arguments.\n"
    "\n"
    "Commands:\n"
    "  preview    print what would be offered under these keys of the plugin's config\n"
    "  resume     offer a card again that an Xid or a memory error took out of service\n"
    "  withdraw   forget the stored grouping, and free the cards for other managers;\n"
    "             only on a drained node, with its agent stopped\n"
    "\n"
    "Flags:\n"
    "  --json     preview as JSON\n"
    "  --version  print the version\n"
    "\n"
    "Examples:\n"
    "  gpulot-nomad preview grouping=model\n"
    "  gpulot-nomad preview --json shared_gpu_ids=GPU-512f26ad-a3c3-d634-ac3c-6b12b7b33cb5\n";

enum verb { VERB_SERVE, VERB_PREVIEW, VERB_RESUME, VERB_WITHDRAW };

struct command {
    enum verb verb;
    bool as_json;
    const char *uuid;
    struct options *options;
};

static int parse(char **words, struct command *command, struct error *err)
{
    if (!*words && launched_by_nomad())
        return 0;
    if (!*words)
        return error_set(err, ERROR_INVALID, "this is a plugin, for Nomad to run");
    if (string_equal(*words, "preview"))
        command->verb = VERB_PREVIEW;
    else if (string_equal(*words, "resume"))
        command->verb = VERB_RESUME;
    else if (string_equal(*words, "withdraw"))
        command->verb = VERB_WITHDRAW;
    else
        return error_set(err, ERROR_INVALID, "unknown command '%.80s'%s", *words,
                         help_hint(usage, *words).text);
    if (command->verb == VERB_RESUME && !(command->uuid = *++words))
        return error_set(err, ERROR_INVALID, "resume needs a card's UUID");

    AUTO_JSON json_t *values = json_object();
    while (*++words) {
        const char *equals = strchrnul(*words, '=');
        AUTO_FREE char *key = xstrndup(*words, (size_t)(equals - *words));
        if (command->verb == VERB_PREVIEW && string_equal(*words, "--json"))
            command->as_json = true;
        else if (!*equals || (command->verb != VERB_PREVIEW && !string_equal(key, "state_dir")))
            return error_set(err, ERROR_INVALID, "unexpected argument '%.80s'%s", *words,
                             help_hint(usage, *words).text);
        else if (options_assign(values, key, equals + 1, err) < 0)
            return -1;
    }
    command->options = options_from_json(values, err);
    return command->options ? 0 : -1;
}

static int list_cards(const struct host_identity *host, const struct config *settings,
                      const struct command *command, struct error *err)
{
    struct event_base *base = event_base_new();
    if (!base)
        return error_errno(err, errno, "cannot make an event loop");
    int result = command->verb == VERB_SERVE
                     ? serve(base, host, settings, err)
                     : preview(base, host, settings->probe_deadline_s * 1000, command->options,
                               command->as_json, err);
    event_base_free(base);
    return result;
}

static int withdraw(const struct host_identity *host, const struct options *options,
                    struct error *err)
{
    AUTO_STRINGS struct strings report = {0};
    int result = device_state_withdraw(host, options, &report, err);
    for (size_t i = 0; i < report.count; i++)
        puts(report.items[i]);
    return result;
}

static int resume(const struct host_identity *host, const struct command *command,
                  struct error *err)
{
    AUTO_FREE char *folder = state_folder(host, command->options, err);
    return folder ? health_store_resume(folder, command->uuid, err) : -1;
}

static int run(const struct command *command, struct error *err)
{
    AUTO(host_identity_clear) struct host_identity host = {0};
    if (host_identify(&host, err) < 0)
        return -1;
    if (host.machine_file && command->verb != VERB_SERVE)
        log_notice("simulating the cards of %s", host.machine_file);
    if (command->verb == VERB_RESUME)
        return resume(&host, command, err);
    if (command->verb == VERB_WITHDRAW)
        return withdraw(&host, command->options, err);

    struct config *settings = config_read_for_plugin(err);
    int result = settings ? list_cards(&host, settings, command, err) : -1;
    config_free(settings);
    return result;
}

int main(int argc, char **argv)
{
    probe_child_enter(argc, argv);
    for (int i = 1; i < argc; i++) {
        if (string_equal(argv[i], "--help") || string_equal(argv[i], "-h"))
            return fputs(usage, stdout) < 0;
        if (string_equal(argv[i], "--version"))
            return puts("gpulot-nomad " GPULOT_VERSION) < 0;
    }
    struct command command = {0};
    struct error err = {0};
    if (parse(argv + 1, &command, &err) < 0) {
        log_notice("%s\nsee gpulot-nomad --help", err.text);
        return EXIT_USAGE;
    }
    int result = run(&command, &err);
    options_free(command.options);
    if (result == 0 && (fflush(stdout) != 0 || ferror(stdout)))
        result = error_errno(&err, errno, "cannot write");
    if (result == 0)
        return EXIT_SUCCESS;
    if (command.verb == VERB_SERVE)
        nomad_log("ERROR", "%s", err.text);
    else
        log_notice("%s", err.text);
    return EXIT_FAILURE;
}
