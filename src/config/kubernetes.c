#include "config/kubernetes.h"

#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"

#define NAME_MAX_BYTES 63

static const char *const use_names[] = {NULL,     "whole", "time-sliced",
                                        "shared", "dra",   "dra-shared"};

const char *kube_use_name(enum kube_use use)
{
    return use_names[use];
}

static int read_use(const json_t *node, void *target, struct error *err)
{
    const char *text = setting_scalar(node, err);
    if (!text)
        return -1;
    int found = string_index(use_names, ARRAY_LEN(use_names), text);
    if (found < 0)
        return error_set(err, ERROR_INVALID,
                         "'%.80s' is not whole, time-sliced, shared, dra or dra-shared", text);
    *(enum kube_use *)target = (enum kube_use)found;
    return 0;
}

static int read_copies(const json_t *node, void *target, struct error *err)
{
    const char *text = setting_scalar(node, err);
    return text ? integer_parse(text, 1, KUBE_MAX_COPIES, target, err) : -1;
}

static const struct setting rule_settings[] = {
    {"model", offsetof(struct kube_card_rule, models), .read = setting_strings},
    {"uuid", offsetof(struct kube_card_rule, uuids), .read = setting_strings},
    {"use", offsetof(struct kube_card_rule, use), .read = read_use},
    {"replicas", offsetof(struct kube_card_rule, replicas), .read = read_copies},
    {"slots", offsetof(struct kube_card_rule, slots), .read = read_copies},
    {0},
};

static const char *rule_fault(const struct kube_card_rule *rule)
{
    if (rule->use == KUBE_USE_UNSET)
        return "give 'use': whole, time-sliced, shared, dra or dra-shared";
    if (rule->use == KUBE_USE_TIME_SLICED ? rule->replicas < 2 : rule->replicas != 0)
        return "'use: time-sliced' and 'replicas', of 2 or more, go together";
    if (rule->slots && !kube_use_has_shares(rule->use))
        return "'slots' needs 'use: shared' or 'use: dra-shared'";
    for (size_t i = 0; i < rule->uuids.count; i++) {
        if (!string_starts(rule->uuids.items[i], "GPU-"))
            return "a card's UUID begins with GPU-";
    }
    return NULL;
}

static int read_rules(const json_t *node, void *target, struct error *err)
{
    struct kube_config *config = target;
    if (!json_is_array(yaml_value(node)))
        return error_set(err, ERROR_INVALID, "expected lines like '- {model: A100, use: shared}'");
    size_t i;
    json_t *item;
    json_array_foreach (yaml_value(node), i, item) {
        struct kube_card_rule *rule = ARRAY_PUSH(config->rules, config->rule_count);
        if (settings_read(item, rule_settings, rule, err) < 0)
            return -1;
        if (rule_fault(rule))
            return error_set(err, ERROR_INVALID, "line %d: %s", yaml_line(item), rule_fault(rule));
        if (!rule->slots)
            rule->slots = KUBE_DEFAULT_SLOTS;
    }
    return 0;
}

static int read_names(const json_t *node, void *target, struct error *err)
{
    const struct strings *names = target;
    if (setting_strings(node, target, err) < 0)
        return -1;
    for (size_t i = 0; i < names->count; i++) {
        const char *name = names->items[i], *slash = strchr(name, '/');
        if (!slash || slash == name || !slash[1] || strchr(slash + 1, '/') || strpbrk(name, " ~"))
            return error_set(err, ERROR_INVALID, "'%.80s' is not a name like example.com/gpu",
                             name);
    }
    return 0;
}

static const struct setting name_settings[] = {
    {"count", offsetof(struct kube_names, count), .read = read_names},
    {"memory", offsetof(struct kube_names, memory), .read = read_names},
    {"memory_percent", offsetof(struct kube_names, memory_percent), .read = read_names},
    {"cores", offsetof(struct kube_names, cores), .read = read_names},
    {0},
};

static int read_object_name(const json_t *node, void *target, struct error *err)
{
    const char *text = setting_scalar(node, err);
    if (text && (!*text || strlen(text) > NAME_MAX_BYTES ||
                 text[strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789-.")]))
        return error_set(err, ERROR_INVALID,
                         "'%.80s' is not up to %d lower-case letters, digits, hyphens and dots",
                         text, NAME_MAX_BYTES);
    return text ? setting_string(node, target, err) : -1;
}

const struct setting kube_settings[] = {
    {"cards", 0, .read = read_rules},
    {"resources", offsetof(struct kube_config, names), .section = name_settings},
    {"scheduler_name", offsetof(struct kube_config, scheduler_name), .read = setting_string},
    {"trusted_schedulers", offsetof(struct kube_config, trusted_schedulers),
     .read = setting_strings},
    {"default_scheduler", offsetof(struct kube_config, default_scheduler), .read = setting_string},
    {"runtime_class", offsetof(struct kube_config, runtime_class), .read = read_object_name},
    {"dra_driver", offsetof(struct kube_config, dra_driver), .read = read_object_name},
    {0},
};

bool kube_config_has_rule(const struct kube_config *config, enum kube_use use)
{
    for (size_t i = 0; i < config->rule_count; i++) {
        if (config->rules[i].use == use)
            return true;
    }
    return false;
}

static int finish_schedulers(struct kube_config *config, struct error *err)
{
    struct strings *trusted = &config->trusted_schedulers;
    if (config->scheduler_name && !*config->scheduler_name)
        return error_set(err, ERROR_INVALID, "kubernetes.scheduler_name is empty");
    if (!config->scheduler_name)
        config->scheduler_name = xstrdup("gpulot");
    if (!trusted->count) {
        strings_add(trusted, config->scheduler_name);
        if (!strings_contain(trusted, KUBE_VOLCANO_NAME))
            strings_add(trusted, KUBE_VOLCANO_NAME);
    }
    if (!config->default_scheduler)
        config->default_scheduler =
            xstrdup(strings_contain(trusted, config->scheduler_name) ? config->scheduler_name
                                                                     : trusted->items[0]);
    if (!strings_contain(trusted, config->default_scheduler))
        return error_set(err, ERROR_INVALID,
                         "kubernetes.default_scheduler is '%.80s', which trusted_schedulers lacks",
                         config->default_scheduler);
    return 0;
}

int kube_config_finish(struct kube_config *config, struct error *err)
{
    const struct {
        struct strings *names;
        const char *fallback;
    } lists[] = {
        {&config->names.count, "volcano.sh/vgpu-number,volcano.sh/gpu-number"},
        {&config->names.memory, "volcano.sh/vgpu-memory,volcano.sh/gpu-memory"},
        {&config->names.memory_percent, "volcano.sh/vgpu-memory-percentage"},
        {&config->names.cores, "volcano.sh/vgpu-cores"},
    };
    AUTO_STRINGS struct strings all = {0};
    for (size_t i = 0; i < ARRAY_LEN(lists); i++) {
        if (!lists[i].names->count)
            strings_split(lists[i].names, lists[i].fallback, ',');
        strings_add_all(&all, lists[i].names);
    }
    strings_sort(&all);
    for (size_t i = 1; i < all.count; i++) {
        if (string_equal(all.items[i - 1], all.items[i]))
            return error_set(err, ERROR_INVALID, "kubernetes: resources: %.80s is named twice",
                             all.items[i]);
    }
    if (!config->dra_driver)
        config->dra_driver = xstrdup("gpu.nvidia.com");
    return finish_schedulers(config, err);
}

void kube_config_clear(struct kube_config *config)
{
    for (size_t i = 0; i < config->rule_count; i++) {
        strings_clear(&config->rules[i].models);
        strings_clear(&config->rules[i].uuids);
    }
    free(config->rules);
    strings_clear(&config->names.count);
    strings_clear(&config->names.memory);
    strings_clear(&config->names.memory_percent);
    strings_clear(&config->names.cores);
    free(config->scheduler_name);
    strings_clear(&config->trusted_schedulers);
    free(config->default_scheduler);
    free(config->runtime_class);
    free(config->dra_driver);
}
