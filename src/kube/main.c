/* gpulot-kube - GPUs for Kubernetes. docs/kubernetes.md is its manual. */
#include <errno.h>
#include <signal.h>

#include "base/log.h"
#include "base/spelling.h"
#include "base/text.h"
#include "kube/node/device_state.h"
#include "kube/node/labeller.h"
#include "kube/node/service.h"
#include "kube/options.h"
#include "kube/scheduler/service.h"
#include "probe/probe.h"

#define EXIT_USAGE 2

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
    {"resume", KUBE_RESUME, kube_device_state_resume,
     "put back a card that an Xid or a memory error took out of service",
     "GPU-db87cee5-2504-ca57-32ba-d49ddb1d5b85"},
    {"withdraw", KUBE_WITHDRAW, kube_device_state_withdraw,
     "free the cards for other managers; only on a drained node, with `node` stopped", ""},
};

static void print_example(const struct verb *verb)
{
    printf("  gpulot-kube %s%s%s\n", verb->name, *verb->example ? " " : "", verb->example);
}

static int describe(const struct verb *verb)
{
    if (verb) {
        printf("Usage: gpulot-kube %s [FLAG...]%s\n  %s\n", verb->name,
               verb->id == KUBE_RESUME ? " UUID" : "", verb->help);
        kube_options_describe(verb->id, stdout);
        puts("\nExamples:");
        print_example(verb);
    } else {
        puts("Usage: gpulot-kube COMMAND [--help] [FLAG...]\n  GPUs for Kubernetes\n\nCommands:");
        for (size_t i = 0; i < ARRAY_LEN(verbs); i++)
            printf("  %-9s  %s\n", verbs[i].name, verbs[i].help);
        puts("\nFlags:\n  --version  print the version\n\nExamples:");
        for (size_t i = 0; i < ARRAY_LEN(verbs); i++)
            print_example(&verbs[i]);
    }
    return fflush(stdout) != 0;
}

static int refuse_command(const char *typed)
{
    struct spelling spelling = {.typed = typed};
    for (size_t i = 0; i < ARRAY_LEN(verbs); i++)
        spelling_offer(&spelling, verbs[i].name);
    log_notice(
        "name a command: node, labels, scheduler, resume or withdraw%s\nsee gpulot-kube --help",
        spelling_hint(&spelling).text);
    return EXIT_USAGE;
}

static int run(const struct verb *verb, const struct kube_options *options, bool *reload,
               struct error *err)
{
    AUTO(host_identity_clear) struct host_identity host = {0};
    struct config *config = host_identify(&host, err) < 0 ? NULL : config_read_for_plugin(err);
    if (!config)
        return -1;
    if (host.machine_file && verb->id != KUBE_SCHEDULER)
        log_notice("simulating the cards of %s", host.machine_file);
    for (size_t i = 0; i < options->warnings.count; i++)
        log_notice("%s", options->warnings.items[i]);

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

int main(int argc, char **argv)
{
    probe_child_enter(argc, argv);
    const struct verb *verb = NULL;
    for (size_t i = 0; argc > 1 && i < ARRAY_LEN(verbs); i++) {
        if (string_equal(argv[1], verbs[i].name))
            verb = &verbs[i];
    }
    for (int i = 1; i < argc; i++) {
        if (string_equal(argv[i], "--help") || string_equal(argv[i], "-h"))
            return describe(verb);
        if (string_equal(argv[i], "--version"))
            return puts("gpulot-kube " GPULOT_VERSION) < 0;
    }
    if (!verb)
        return refuse_command(argc > 1 ? argv[1] : "");
    signal(SIGPIPE, SIG_IGN);
    for (bool reload = true; reload;) {
        struct error err = {0};
        AUTO(kube_options_clear) struct kube_options options = {0};
        if (kube_options_read(&options, verb->id, argv + 2, &err) < 0) {
            log_notice("%s\nsee gpulot-kube %s --help", err.text, verb->name);
            return EXIT_USAGE;
        }
        if (run(verb, &options, &reload, &err) < 0) {
            log_notice("%s", err.text);
            return EXIT_FAILURE;
        }
    }
    return EXIT_SUCCESS;
}
