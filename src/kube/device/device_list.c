#include "kube/device/device_list.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/alloc.h"
#include "base/text.h"
#include "health/health.h"
#include "inventory/attribute.h"
#include "inventory/model.h"
#include "kube/share/pod_request.h"

/* With HAMi's names, nvidia.com/gpu counts shares, and no card can be offered whole. */
static bool shares_all(const struct kube_config *config)
{
    return strings_contain(&config->names.count, KUBE_WHOLE_RESOURCE);
}

bool kube_device_list_may_share(const struct kube_config *config)
{
    return shares_all(config) || kube_config_has_rule(config, KUBE_USE_SHARED);
}

int kube_device_list_check(const struct kube_options *options, const struct kube_config *config,
                           struct error *err)
{
    const struct kube_time_slicing *slicing = &options->time_slicing;
    if (shares_all(config) &&
        (kube_config_has_rule(config, KUBE_USE_WHOLE) || slicing->resource_count))
        return error_set(err, ERROR_INVALID,
                         KUBE_WHOLE_RESOURCE " counts shares in gpulot.yaml, so no card can be "
                                             "whole, or time-sliced by NVIDIA's config file");
    if (slicing->resource_count && !slicing->rename && kube_config_has_rule(config, KUBE_USE_WHOLE))
        return error_set(err, ERROR_INVALID,
                         "whole cards and replicas would have one name; set renameByDefault in "
                         "NVIDIA's config file, or time-slice in gpulot.yaml");
    return 0;
}

static const struct kube_card_rule *find_rule(const struct kube_config *config,
                                              const struct gpu *gpu)
{
    for (size_t i = 0; i < config->rule_count; i++) {
        const struct kube_card_rule *rule = &config->rules[i];
        if ((!rule->models.count && !rule->uuids.count) ||
            strings_contain(&rule->uuids, gpu->uuid) || model_is_among(gpu->name, &rule->models))
            return rule;
    }
    return NULL;
}

static void choose_use(struct kube_unit *unit, const struct kube_card_rule *rule,
                       const struct kube_time_slicing *slicing, const struct kube_config *config)
{
    unit->use = rule ? rule->use : shares_all(config) ? KUBE_USE_SHARED : KUBE_USE_WHOLE;
    unit->copies = 1;
    if (kube_use_has_shares(unit->use))
        unit->copies = rule ? rule->slots : KUBE_DEFAULT_SLOTS;
    if (unit->use == KUBE_USE_SHARED || kube_use_is_dra(unit->use))
        return;
    bool renamed = unit->use == KUBE_USE_TIME_SLICED;
    if (rule && renamed)
        unit->copies = rule->replicas;
    for (size_t i = 0; !rule && i < slicing->resource_count; i++) {
        if (!string_equal(slicing->resources[i].resource, unit->family))
            continue;
        unit->use = KUBE_USE_TIME_SLICED;
        unit->copies = slicing->resources[i].count;
        renamed = slicing->rename;
    }
    snprintf(unit->resource, sizeof unit->resource, "%s%s", unit->family, renamed ? ".shared" : "");
}

/* NVIDIA's driver names a card in the same way, so its allocations still count after a change of
 * driver. The name must be a DNS label. */
static void name_for_dra(struct kube_unit *unit, const struct gpu *gpu,
                         const struct mig_slice *slice)
{
    AUTO_TEXT struct text name = {0};
    text_addf(&name, "gpu-%d", gpu->minor == UNKNOWN ? gpu->index : gpu->minor);
    if (slice) {
        text_add(&name, "-mig-");
        for (const char *letter = slice->profile; *letter; letter++)
            text_add_bytes(&name, letter,
                           islower((unsigned char)*letter) || isdigit((unsigned char)*letter));
        text_addf(&name, "-%d-%d", slice->gpu_instance, slice->compute_instance);
    }
    STRING_COPY(unit->dra_name, name.data);
}

static struct kube_unit unit_of(const struct node *node, const struct gpu *gpu,
                                const struct mig_slice *slice, enum mig_strategy strategy)
{
    struct kube_unit unit = {.minor = gpu->minor,
                             .numa_node = gpu->numa_node,
                             .memory_mib = attribute_usable_mib(node, gpu, slice),
                             .family = KUBE_WHOLE_RESOURCE};
    STRING_COPY(unit.uuid, slice ? slice->uuid : gpu->uuid);
    STRING_COPY(unit.card_uuid, gpu->uuid);
    STRING_COPY(unit.name, gpu->name);
    name_for_dra(&unit, gpu, slice);
    if (slice)
        snprintf(unit.index, sizeof unit.index, "%d:%d", gpu->index, slice->index);
    else
        snprintf(unit.index, sizeof unit.index, "%d", gpu->index);
    if (slice && strategy == MIG_STRATEGY_MIXED) {
        snprintf(unit.family, sizeof unit.family, "nvidia.com/mig-%s",
                 *slice->profile ? slice->profile : "unknown");
        for (char *odd; (odd = strpbrk(unit.family, "+,"));)
            *odd = '.';
    }
    return unit;
}

/* Under the `single` MIG strategy, all devices of the resource must be alike. */
static bool split_unevenly(const struct node *node)
{
    const char *profile = NULL;
    bool whole = false;
    for (const struct gpu *gpu = node->gpus; gpu < node->gpus + node->gpu_count; gpu++) {
        whole |= gpu->health == HEALTH_HEALTHY && gpu->mig_mode != MIG_ENABLED;
        for (size_t i = 0; i < gpu->slice_count; i++) {
            if (profile && !string_equal(profile, gpu->slices[i].profile))
                return true;
            profile = gpu->slices[i].profile;
        }
    }
    return whole && profile;
}

static void judge(struct kube_unit *unit, const struct node *node,
                  const struct kube_options *options)
{
    bool alone = unit->use == KUBE_USE_WHOLE || unit->use == KUBE_USE_DRA;
    struct verdict verdict =
        health_judge(node, unit->uuid, alone ? CARD_USE_ALONE : CARD_USE_SHARED);
    kube_unit_fail(unit, verdict.reason);
    unit->only_slow = verdict.only_slow;
    if (kube_use_has_shares(unit->use) && unit->memory_mib <= 0)
        kube_unit_fail(unit, "it cannot be shared: its memory size is unknown");
    if (kube_use_is_dra(unit->use))
        return;
    if (options->mig_strategy == MIG_STRATEGY_SINGLE && split_unevenly(node))
        kube_unit_fail(unit, "the MIG strategy single needs every card split into one profile");
    if (options->pass_device_specs && unit->minor == UNKNOWN)
        kube_unit_fail(unit, "its device node cannot be passed: its minor number is unknown");
}

/* Compute instances of one GPU instance have the same memory, which would be promised twice. */
static bool shares_gpu_instance(const struct gpu *gpu, const struct mig_slice *slice)
{
    for (const struct mig_slice *other = gpu->slices; other < slice; other++) {
        if (other->gpu_instance == slice->gpu_instance)
            return true;
    }
    return false;
}

struct kube_device_list kube_device_list_make(const struct node *node,
                                              const struct kube_options *options,
                                              const struct kube_config *config)
{
    struct kube_device_list list = {.count_names = &config->names.count};
    for (const struct gpu *gpu = node->gpus; gpu < node->gpus + node->gpu_count; gpu++) {
        if (gpu->vendor != VENDOR_NVIDIA || !*gpu->uuid)
            continue;
        const struct kube_card_rule *rule = find_rule(config, gpu);
        bool split = gpu->mig_mode == MIG_ENABLED && (options->mig_strategy != MIG_STRATEGY_NONE ||
                                                      (rule && kube_use_is_dra(rule->use)));
        for (size_t i = 0; i < (split ? gpu->slice_count : 1); i++) {
            const struct mig_slice *slice = split ? &gpu->slices[i] : NULL;
            struct kube_unit unit = unit_of(node, gpu, slice, options->mig_strategy);
            choose_use(&unit, rule, &options->time_slicing, config);
            judge(&unit, node, options);
            if (slice && kube_use_has_shares(unit.use) && shares_gpu_instance(gpu, slice))
                kube_unit_fail(&unit, "it cannot be shared: another slice has the same memory");
            *ARRAY_PUSH(list.units, list.count) = unit;
        }
    }
    return list;
}

void kube_device_list_clear(struct kube_device_list *list)
{
    free(list->units);
    *list = (struct kube_device_list){0};
}

static void add_once(struct strings *list, const char *string)
{
    if (!strings_contain(list, string))
        strings_add(list, string);
}

void kube_device_list_resources(const struct kube_device_list *list, struct strings *resources)
{
    for (size_t i = 0; i < list->count; i++) {
        bool shared = list->units[i].use == KUBE_USE_SHARED;
        if (*list->units[i].resource)
            add_once(resources, list->units[i].resource);
        for (size_t j = 0; shared && j < list->count_names->count; j++)
            add_once(resources, list->count_names->items[j]);
    }
}

struct kube_report kube_device_list_report(const struct kube_device_list *list)
{
    struct kube_report report = {0};
    for (size_t i = 0; i < list->count && report.count < NODE_MAX_GPUS; i++) {
        const struct kube_unit *unit = &list->units[i];
        if (unit->use != KUBE_USE_SHARED || unit->memory_mib <= 0)
            continue;
        struct kube_card *card = ARRAY_PUSH(report.cards, report.count);
        /* Volcano does not look at a card's health, but it passes over one with no slots. */
        *card = (struct kube_card){.slots = *unit->fault ? 0 : unit->copies,
                                   .memory_mib = unit->memory_mib,
                                   .healthy = !*unit->fault};
        STRING_COPY(card->uuid, unit->uuid);
        STRING_COPY(card->name, unit->name);
    }
    return report;
}

const struct kube_unit *kube_device_list_unit(const struct kube_device_list *list, const char *uuid)
{
    for (size_t i = 0; i < list->count; i++) {
        if (string_equal(list->units[i].uuid, uuid))
            return &list->units[i];
    }
    return NULL;
}

const struct kube_unit *kube_device_list_find(const struct kube_device_list *list,
                                              const char *resource, const char *id)
{
    AUTO_FREE char *uuid = xstrndup(id, strcspn(id, ":"));
    const struct kube_unit *unit = kube_device_list_unit(list, uuid);
    if (!unit || !kube_unit_is_in(list, unit, resource))
        return NULL;
    const char *tail = id + strlen(uuid);
    int64_t copy = 0;
    if (*tail &&
        integer_parse(tail + strspn(tail, KUBE_SLOT_MARK), 0, unit->copies - 1, &copy, NULL) < 0)
        return NULL;
    AUTO_FREE char *expected = kube_unit_id(unit, copy);
    return string_equal(expected, id) ? unit : NULL;
}

bool kube_unit_is_in(const struct kube_device_list *list, const struct kube_unit *unit,
                     const char *resource)
{
    return unit->use == KUBE_USE_SHARED ? strings_contain(list->count_names, resource)
                                        : *resource && string_equal(unit->resource, resource);
}

char *kube_unit_id(const struct kube_unit *unit, int64_t copy)
{
    if (unit->use == KUBE_USE_WHOLE)
        return xstrdup(unit->uuid);
    return xasprintf("%s%s%" PRId64, unit->uuid,
                     unit->use == KUBE_USE_SHARED ? KUBE_SLOT_MARK : "::", copy);
}

void kube_unit_fail(struct kube_unit *unit, const char *fault)
{
    if (!*unit->fault || unit->only_slow)
        STRING_COPY(unit->fault, fault);
    unit->only_slow = false;
}

int kube_unit_check_room(const struct kube_unit *unit, const struct kube_load *used,
                         const struct kube_load *more, const char *asker, struct error *err)
{
    if (used->memory_mib + more->memory_mib <= unit->memory_mib &&
        used->cores + more->cores <= 100 && used->slots + more->slots <= unit->copies)
        return 0;
    return error_set(err, ERROR_REFUSED,
                     "%s has %" PRId64 " MiB, %" PRId64 " cores and %" PRId64
                     " slots free, and the %s needs %" PRId64 ", %" PRId64 " and %" PRId64,
                     unit->uuid, unit->memory_mib - used->memory_mib, 100 - used->cores,
                     unit->copies - used->slots, asker, more->memory_mib, more->cores, more->slots);
}
