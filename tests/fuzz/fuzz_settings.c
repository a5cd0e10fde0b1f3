/* Settings: gpulot.yaml, the file of NVIDIA's device plugin, and the block that Nomad sends in
 * MessagePack. What is accepted must be safe for its users to take as it is. */
#include "config/config.h"
#include "fuzz.h"
#include "kube/options.h"
#include "nomad/options.h"

static void check_kubernetes(const struct kube_config *config)
{
    const struct strings *lists[] = {&config->names.count, &config->names.memory,
                                     &config->names.memory_percent, &config->names.cores};
    for (size_t i = 0; i < ARRAY_LEN(lists); i++) {
        CHECK(lists[i]->count > 0);
        for (size_t j = 0; j < lists[i]->count; j++)
            CHECK(strchr(lists[i]->items[j], '/'));
    }
    CHECK(*config->scheduler_name);
    for (size_t i = 0; i < config->rule_count; i++) {
        const struct kube_card_rule *rule = &config->rules[i];
        int64_t copies = rule->use == KUBE_USE_SHARED        ? rule->slots
                         : rule->use == KUBE_USE_TIME_SLICED ? rule->replicas
                                                             : 1;
        CHECK(rule->use != KUBE_USE_UNSET && copies >= 1 && copies <= KUBE_MAX_COPIES);
    }
}

static void check_pbs(const struct pbs_config *config)
{
    CHECK(config->shared_jobs_per_gpu >= 1 && config->shared_jobs_per_gpu <= WHOLE_MILLI);
    CHECK(!config->server || pbs_name_is_plain(config->server));
    CHECK(!config->queue_count || pbs_config_queue(config, pbs_config_default_queue(config)));
    for (size_t i = 0; i < config->queue_count; i++)
        CHECK(pbs_config_queue(config, config->queues[i].name) == &config->queues[i]);
}

static void try_ours(const char *path, struct error *err)
{
    struct config *config = config_read(path, err);
    CHECK(config || string_starts(err->text, path));
    if (!accepted(config, err))
        return;
    CHECK(config->kill_grace_s >= 0 && config->probe_deadline_s > 0);
    CHECK(config->fair_share_half_life_s > 0 && config->history_max_jobs >= 0);
    struct user_limits limits = limits_of_user(&config->limits, "ci", 1000, NULL);
    CHECK(limits.gpus >= UNKNOWN && limits.jobs >= 0 && limits.time_s != 0);
    check_kubernetes(&config->kubernetes);
    check_pbs(&config->pbs);
    config_free(config);
}

static void try_nvidias(const char *path, enum kube_verb verb, struct error *err)
{
    struct kube_options options;
    const struct arguments arguments = {&(struct flag){"config-file", path}, .option_count = 1};
    if (accepted(kube_options_read(&options, verb, &arguments, err) == 0, err)) {
        for (size_t i = 0; i < options.time_slicing.resource_count; i++) {
            const struct kube_replicas *replicas = &options.time_slicing.resources[i];
            CHECK(replicas->count >= 2 && replicas->count <= KUBE_MAX_COPIES);
        }
        CHECK(verb != KUBE_NODE || options.listings);
    }
    kube_options_clear(&options);
}

/* msgpack-c reserves room for as many items as a list claims. It leaves that untouched and takes
 * malloc's refusal well, but ASan ends the program. */
static bool claims_vast_list(const uint8_t *bytes, size_t length)
{
    for (size_t i = 0; i + 2 < length; i++) {
        if ((bytes[i] == 0xdd || bytes[i] == 0xdf) && (bytes[i + 1] || bytes[i + 2]))
            return true;
    }
    return false;
}

static void try_nomads(const uint8_t *bytes, size_t length, struct error *err)
{
    if (claims_vast_list(bytes, length))
        return;
    struct options *options = options_from_msgpack(bytes, length, err);
    if (!accepted(options, err))
        return;
    CHECK(options->fingerprint_period_ms >= PERIOD_MIN_MS);
    CHECK(options->shares_per_gpu >= 1 && options->shares_per_gpu <= SHARES_MAX);
    options_free(options);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    AUTO_FILE struct fuzz_file file = fuzz_file_make(bytes, length);
    struct error err = {0};
    try_ours(file.path, &err);
    try_nvidias(file.path, length % 2 ? KUBE_NODE : KUBE_LABELS, &err);
    try_nomads(bytes, length, &err);
    return 0;
}
