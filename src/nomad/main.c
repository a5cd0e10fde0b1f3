/* gpulot-nomad - a Nomad device plugin for NVIDIA cards. docs/nomad.md is its manual. */
#include <errno.h>

#include "base/alloc.h"
#include "base/log.h"
#include "base/program.h"
#include "base/text.h"
#include "config/config.h"
#include "nomad/device_state.h"
#include "nomad/log.h"
#include "nomad/preview.h"
#include "nomad/serve.h"
#include "nomad/state.h"
#include "plugin/drain.h"
#include "probe/probe.h"

enum verb { VERB_PREVIEW, VERB_DRAIN, VERB_RESUME, VERB_WITHDRAW, VERB_SERVE };

static const struct flag_rule preview_flags[] = {{"json", NULL, "preview as JSON"}, {0}};

static const struct flag_rule drain_flags[] = {
    {"reason", "TEXT", "shown as each device's health"},
    {"release", NULL, "also let go of the driver, for a reset or an upgrade"},
    {0},
};

static const struct subcommand verbs[] = {
    [VERB_PREVIEW] = {"preview",
                      "print what would be offered under these keys of the plugin's config",
                      {{preview_flags}, .max_operands = SIZE_MAX}},
    [VERB_DRAIN] = {"drain",
                    "offer no card until resume; running tasks go on",
                    {{drain_flags}, .max_operands = SIZE_MAX}},
    [VERB_RESUME] = {"resume",
                     "end a drain, or offer a card again that a fault took out of service",
                     {.max_operands = SIZE_MAX}},
    [VERB_WITHDRAW] = {"withdraw",
                       "forget the stored grouping, and free the cards for other managers;\n"
                       "only on a drained node, with its agent stopped",
                       {.max_operands = SIZE_MAX}},
};

static const struct program program = {
    .name = "gpulot-nomad",
    .synopsis = "preview [--json] [KEY=VALUE...]\n"
                "       gpulot-nomad drain [--reason TEXT] [--release] [state_dir=FOLDER]\n"
                "       gpulot-nomad resume [UUID] [state_dir=FOLDER]\n"
                "       gpulot-nomad withdraw [state_dir=FOLDER]",
    .details = "A Nomad device plugin. Nomad runs it from its plugin_dir, without arguments.\n",
    .examples =
        "  gpulot-nomad preview grouping=model\n"
        "  gpulot-nomad preview --json shared_gpu_ids=GPU-512f26ad-a3c3-d634-ac3c-6b12b7b33cb5\n",
    .version = "gpulot-nomad " GPULOT_VERSION,
    .subcommands = verbs,
    .subcommand_count = ARRAY_LEN(verbs),
};

struct command {
    enum verb verb;
    bool as_json, release;
    const char *uuid, *reason;
    struct options *options;
};

static int read_command(const struct arguments *arguments, struct command *command,
                        struct error *err)
{
    char **words = arguments->operands;
    command->verb = (enum verb)arguments->subcommand;
    command->as_json = option_given(arguments, "json");
    command->release = option_given(arguments, "release");
    command->reason = option_value(arguments, "reason");
    command->uuid =
        command->verb == VERB_RESUME && *words && !strchr(*words, '=') ? *words++ : NULL;
    AUTO_JSON json_t *values = json_object();
    for (; *words; words++) {
        const char *equals = strchrnul(*words, '=');
        AUTO_FREE char *key = xstrndup(*words, (size_t)(equals - *words));
        if (!*equals || (command->verb != VERB_PREVIEW && !string_equal(key, "state_dir")))
            return error_set(err, ERROR_INVALID, "unexpected argument '%.80s'", *words);
        if (options_assign(values, key, equals + 1, err) < 0)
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

static int drain_or_resume(const struct host_identity *host, const struct command *command,
                           struct error *err)
{
    AUTO_FREE char *folder = state_folder(host, command->options, err);
    if (!folder)
        return -1;
    return command->verb == VERB_DRAIN
               ? plugin_drain(folder, command->reason, command->release, err)
               : plugin_resume(folder, command->uuid, err);
}

static int run(const struct command *command, struct error *err)
{
    AUTO(host_identity_clear) struct host_identity host = {0};
    if (host_identify(&host, err) < 0)
        return -1;
    if (host.machine_file && command->verb != VERB_SERVE)
        log_notice("simulating the cards of %s", host.machine_file);
    if (command->verb == VERB_DRAIN || command->verb == VERB_RESUME)
        return drain_or_resume(&host, command, err);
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
    AUTO_ARGUMENTS struct arguments arguments = {0};
    struct command command = {.verb = VERB_SERVE};
    struct error err = {0};
    if (argc > 1) {
        int status = program_start(&program, argv + 1, &arguments);
        if (status != PROGRAM_CONTINUE)
            return status;
        if (read_command(&arguments, &command, &err) < 0)
            return program_misused(&program, err.text);
    } else if (!launched_by_nomad()) {
        return program_misused(&program, "this is a plugin, for Nomad to run");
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
