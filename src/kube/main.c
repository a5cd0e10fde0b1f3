/* gpulot-kube - GPUs for Kubernetes. docs/kubernetes.md is its manual. */
#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/log.h"
#include "base/program.h"
#include "base/text.h"
#include "kube/device/device_state.h"
#include "kube/node/labeller.h"
#include "kube/node/service.h"
#include "kube/options.h"
#include "kube/scheduler/service.h"
#include "kube/uninstall.h"
#include "kube/webhook/service.h"
#include "probe/probe.h"

static const struct verb {
    const char *name;
    enum kube_verb id;
    int (*run)(struct kube_program *program, struct error *err);
    const char *help, *example;
} verbs[] = {
    {"node", KUBE_NODE, kube_node_run, "offer this host's cards to the kubelet",
     "--node-name gpu01 --label-node"},
    {"labels", KUBE_LABELS, kube_labeller_run, "keep this host's labels current",
     "--oneshot --output-file ''"},
    {"scheduler", KUBE_SCHEDULER, kube_scheduler_run, "place shares of cards for kube-scheduler",
     "--kubeconfig ~/.kube/config --policy binpack"},
    {"webhook", KUBE_WEBHOOK, kube_webhook_run, "complete and check the pods that ask for shares",
     "--webhook-address :8443 --tls-cert-file tls.crt --tls-key-file tls.key"},
    {"drain", KUBE_DRAIN, kube_device_state_drain, "offer no card until resume; running pods go on",
     "--release --reason 'new driver'"},
    {"resume", KUBE_RESUME, kube_device_state_resume,
     "end a drain, or put back a card that a fault took out of service",
     "GPU-db87cee5-2504-ca57-32ba-d49ddb1d5b85"},
    {"withdraw", KUBE_WITHDRAW, kube_device_state_withdraw,
     "free the cards for other managers; only on a drained node, with `node` stopped", ""},
    {"uninstall", KUBE_UNINSTALL, kube_uninstall_run,
     "stop a release's plugins and scheduler, and remove what they wrote",
     "--kubeconfig ~/.kube/config --namespace gpulot --helm-release gpulot"},
};

static const char version[] = "gpulot-kube " GPULOT_VERSION;

static void add_example(struct text *text, const struct verb *verb)
{
    text_addf(text, "  gpulot-kube %s%s%s\n", verb->name, *verb->example ? " " : "", verb->example);
}

/* For a command line that does not begin with a verb: gives the help, the version or an error. */
static int answer_without_verb(char **words)
{
    struct subcommand subcommands[ARRAY_LEN(verbs)];
    AUTO_TEXT struct text examples = {0};
    for (size_t i = 0; i < ARRAY_LEN(verbs); i++) {
        subcommands[i] = (struct subcommand){verbs[i].name, .summary = verbs[i].help};
        add_example(&examples, &verbs[i]);
    }
    const struct program overview = {
        .name = "gpulot-kube",
        .synopsis = "COMMAND [--help] [FLAG...]",
        .summary = "GPUs for Kubernetes",
        .examples = examples.data,
        .version = version,
        .subcommands = subcommands,
        .subcommand_count = ARRAY_LEN(verbs),
    };
    AUTO_ARGUMENTS struct arguments arguments = {0};
    return program_start(&overview, words, &arguments);
}

static int run(const struct verb *verb, const struct kube_options *options, bool *reload,
               struct error *err)
{
    AUTO(host_identity_clear) struct host_identity host = {0};
    struct config *config = host_identify(&host, err) < 0 ? NULL : config_read_for_plugin(err);
    if (!config)
        return -1;
    if (host.machine_file && !(verb->id & (KUBE_SCHEDULER | KUBE_WEBHOOK | KUBE_UNINSTALL)))
        log_notice("simulating the cards of %s", host.machine_file);
    for (size_t i = 0; i < options->warnings.count; i++)
        log_notice("%s", options->warnings.items[i]);

    if (options->container_driver_root && access(options->container_driver_root, F_OK) == 0)
        setenv(DRIVER_ROOT_VARIABLE, options->container_driver_root, true);

    struct kube_program program = {
        .base = event_base_new(), .options = options, .config = config, .host = &host};
    int result = program.base ? verb->run(&program, err)
                              : error_errno(err, errno, "cannot make an event loop");
    *reload = program.reload;
    if (program.base)
        event_base_free(program.base);
    config_free(config);
    return result;
}

static int perform(const struct verb *verb, char **words)
{
    AUTO(kube_syntax_clear) struct kube_syntax flags;
    kube_syntax_make(&flags, verb->id);
    AUTO_FREE char *name = xasprintf("gpulot-kube %s", verb->name);
    AUTO_TEXT struct text example = {0};
    add_example(&example, verb);
    const struct program program = {
        .name = name,
        .synopsis = verb->id == KUBE_RESUME ? "[FLAG...] [UUID]" : "[FLAG...]",
        .summary = verb->help,
        .details = flags.rules->name
                       ? "A switch is turned off as --NAME=false. Variables are in brackets.\n"
                       : NULL,
        .examples = example.data,
        .version = version,
        .syntax = flags.syntax,
    };
    AUTO_ARGUMENTS struct arguments arguments = {0};
    int status = program_start(&program, words, &arguments);
    if (status != PROGRAM_CONTINUE)
        return status;
    signal(SIGPIPE, SIG_IGN);
    for (bool reload = true; reload;) {
        struct error err = {0};
        AUTO(kube_options_clear) struct kube_options options = {0};
        if (kube_options_read(&options, verb->id, &arguments, &err) < 0)
            return program_misused(&program, err.text);
        if (run(verb, &options, &reload, &err) < 0) {
            log_notice("%s", err.text);
            return EXIT_FAILURE;
        }
    }
    return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    probe_child_enter(argc, argv);
    for (size_t i = 0; argc > 1 && i < ARRAY_LEN(verbs); i++) {
        if (string_equal(argv[1], verbs[i].name))
            return perform(&verbs[i], argv + 2);
    }
    return answer_without_verb(argv + (argc > 0));
}
