#include "inventory/labels.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/text.h"
#include "inventory/label_text.h"

#define NVIDIA "nvidia.com/"
#define MIXED "mixed"

static const char *const strategy_names[] = {"none", "single", "mixed"};

/* Some of a node's cards. */
struct group {
    const struct gpu *gpus[NODE_MAX_GPUS];
    size_t count;
};

/* The range of one quantity over several cards or slices. Zero is the empty tally. */
struct tally {
    int64_t least, most;
    int64_t count;
};

int mig_strategy_parse(const char *text, enum mig_strategy *strategy, struct error *err)
{
    int found = string_index(strategy_names, ARRAY_LEN(strategy_names), text);
    if (found < 0)
        return error_set(err, ERROR_INVALID,
                         "'%.80s' is not a MIG strategy; use none, single or mixed", text);
    *strategy = (enum mig_strategy)found;
    return 0;
}

static void tally_add(struct tally *tally, int64_t value)
{
    tally->least = tally->count ? MIN(tally->least, value) : value;
    tally->most = tally->count ? MAX(tally->most, value) : value;
    tally->count++;
}

/* UNKNOWN unless all agree. */
static int64_t tally_common(const struct tally *tally)
{
    return tally->count && tally->least == tally->most ? tally->least : UNKNOWN;
}

/* An unknown value gets no label. */
static void add_number(struct strings *lines, const char *prefix, const char *key, int64_t value)
{
    if (value != UNKNOWN)
        strings_addf(lines, "%s%s=%" PRId64, prefix, key, value);
}

static void add_words(struct strings *lines, const char *prefix, const char *key, const char *words)
{
    strings_addf(lines, "%s%s=%s", prefix, key, label_text_make(words, "").text);
}

static void add_versions(struct strings *lines, const struct node *node)
{
    AUTO_STRINGS struct strings parts = {0};
    strings_split(&parts, node->driver_version, '.');
    if (*node->driver_version)
        add_words(lines, NVIDIA, "cuda.driver-version.full", node->driver_version);
    if (parts.count == 2 || parts.count == 3) {
        const char *revision = parts.count == 3 ? parts.items[2] : "";
        add_words(lines, NVIDIA, "cuda.driver-version.major", parts.items[0]);
        add_words(lines, NVIDIA, "cuda.driver-version.minor", parts.items[1]);
        add_words(lines, NVIDIA, "cuda.driver-version.revision", revision);
        add_words(lines, NVIDIA, "cuda.driver.major", parts.items[0]);
        add_words(lines, NVIDIA, "cuda.driver.minor", parts.items[1]);
        add_words(lines, NVIDIA, "cuda.driver.rev", revision);
    }
    if (node->cuda_major == UNKNOWN)
        return;
    strings_addf(lines, NVIDIA "cuda.runtime-version.full=%d.%d", node->cuda_major,
                 node->cuda_minor);
    add_number(lines, NVIDIA, "cuda.runtime-version.major", node->cuda_major);
    add_number(lines, NVIDIA, "cuda.runtime-version.minor", node->cuda_minor);
    add_number(lines, NVIDIA, "cuda.runtime.major", node->cuda_major);
    add_number(lines, NVIDIA, "cuda.runtime.minor", node->cuda_minor);
}

static const char *family_of(const struct gpu *gpu)
{
    return gpu_family(gpu->capability_major, gpu->capability_minor);
}

static const char *model_of(const struct gpu *gpu)
{
    return *label_text_make(gpu->name, "").text ? gpu->name : "unknown";
}

static const char *pci_mode_of(const struct gpu *gpu)
{
    if (gpu->pci_class == 0x030000)
        return "graphics";
    return gpu->pci_class == 0x030200 ? "compute" : "unknown";
}

static const char *clique_of(const struct gpu *gpu)
{
    return gpu->fabric_clique;
}

/* The value of `property` if all cards agree, else `otherwise`. The group must not be empty. */
static const char *common(const struct group *group, const char *(*property)(const struct gpu *),
                          const char *otherwise)
{
    const char *first = property(group->gpus[0]);
    for (size_t i = 1; i < group->count; i++) {
        if (!string_equal(property(group->gpus[i]), first))
            return otherwise;
    }
    return first;
}

/* UNKNOWN if any card's size is unknown, since UNKNOWN is less than every size. */
static int64_t least_memory_mib(const struct group *group)
{
    struct tally memory = {0};
    for (size_t i = 0; i < group->count; i++)
        tally_add(&memory, group->gpus[i]->memory_mib);
    return memory.least > 0 ? memory.least : UNKNOWN;
}

static size_t count_in_mig_mode(const struct group *group, enum mig_mode mode)
{
    size_t count = 0;
    for (size_t i = 0; i < group->count; i++)
        count += group->gpus[i]->mig_mode == mode;
    return count;
}

static void add_architecture(struct strings *lines, const struct group *group)
{
    struct tally major = {0}, minor = {0};
    for (size_t i = 0; i < group->count; i++) {
        tally_add(&major, group->gpus[i]->capability_major);
        tally_add(&minor, group->gpus[i]->capability_minor);
    }
    if (major.least <= 0)
        return;
    add_words(lines, NVIDIA, "gpu.family", common(group, family_of, MIXED));
    add_number(lines, NVIDIA, "gpu.compute.major", tally_common(&major));
    if (tally_common(&major) != UNKNOWN)
        add_number(lines, NVIDIA, "gpu.compute.minor", tally_common(&minor));
}

static void add_host(struct strings *lines, const struct node *node, const struct group *group)
{
    struct label_text machine = label_text_make(node->machine_type, "");
    bool mig_capable = count_in_mig_mode(group, MIG_UNSUPPORTED) < group->count;
    const char *clique = common(group, clique_of, "");
    add_words(lines, NVIDIA, "gpu.machine", *machine.text ? machine.text : "unknown");
    add_words(lines, NVIDIA, "gpu.mode", common(group, pci_mode_of, "unknown"));
    add_words(lines, NVIDIA, "mig.capable", mig_capable ? "true" : "false");
    add_words(lines, NVIDIA, "mps.capable", "false");
    if (*clique)
        add_words(lines, NVIDIA, "gpu.clique", clique);
}

static void add_whole_cards(struct strings *lines, const struct group *group)
{
    size_t split = count_in_mig_mode(group, MIG_ENABLED);
    add_words(lines, NVIDIA, "gpu.product", common(group, model_of, MIXED));
    add_number(lines, NVIDIA, "gpu.count", (int64_t)group->count);
    add_number(lines, NVIDIA, "gpu.memory", least_memory_mib(group));
    add_words(lines, NVIDIA, "gpu.sharing-strategy", "none");
    /* As in NVIDIA's tool, one whole card sets this for all cards of its model, even MIG ones. */
    if (split == 0 || split == group->count || common(group, model_of, NULL))
        add_number(lines, NVIDIA, "gpu.replicas", split < group->count);
}

static void add_slice_attributes(struct strings *lines, const char *prefix,
                                 const struct group *group, const char *profile)
{
    static const char *const keys[] = {
        "multiprocessors", "slices.gi",       "slices.ci",    "engines.copy",
        "engines.decoder", "engines.encoder", "engines.jpeg", "engines.ofa",
    };
    struct tally memory = {0}, tallies[ARRAY_LEN(keys)] = {0};
    for (size_t i = 0; i < group->count; i++) {
        for (size_t j = 0; j < group->gpus[i]->slice_count; j++) {
            const struct mig_slice *slice = &group->gpus[i]->slices[j];
            if (!string_equal(slice->profile, profile))
                continue;
            const int values[ARRAY_LEN(keys)] = {
                slice->multiprocessors, slice->gpu_slices,  slice->compute_slices,
                slice->copy_engines,    slice->decoders,    slice->encoders,
                slice->jpeg_engines,    slice->ofa_engines,
            };
            tally_add(&memory, slice->memory_mib);
            for (size_t k = 0; k < ARRAY_LEN(keys); k++)
                tally_add(&tallies[k], values[k]);
        }
    }
    add_number(lines, prefix, "count", memory.count);
    add_number(lines, prefix, "memory", memory.least);
    for (size_t k = 0; k < ARRAY_LEN(keys); k++)
        add_number(lines, prefix, keys[k], tally_common(&tallies[k]));
}

static bool has_profile(const struct gpu *gpu, const char *profile)
{
    for (size_t i = 0; i < gpu->slice_count; i++) {
        if (string_equal(gpu->slices[i].profile, profile))
            return true;
    }
    return false;
}

static struct label_text profile_text(const char *profile)
{
    char dotted[MIG_PROFILE_SIZE];
    STRING_COPY(dotted, profile);
    for (char *plus; (plus = strchr(dotted, '+'));)
        *plus = '.';
    return label_text_make(dotted, "");
}

static void add_profile(struct strings *lines, const char *prefix, const struct group *all,
                        const char *profile)
{
    struct group group = {0};
    for (size_t i = 0; i < all->count; i++) {
        if (has_profile(all->gpus[i], profile))
            group.gpus[group.count++] = all->gpus[i];
    }
    if (!group.count)
        return;
    AUTO_FREE char *suffix = xasprintf("-MIG-%s", profile_text(profile).text);
    strings_addf(lines, "%sproduct=%s", prefix,
                 label_text_make(common(&group, model_of, MIXED), suffix).text);
    add_number(lines, prefix, "replicas", 1);
    add_words(lines, prefix, "sharing-strategy", "none");
    add_slice_attributes(lines, prefix, &group, profile);
}

/* Gives whether every card has slices, each of a known profile. */
static bool list_profiles(const struct group *group, struct strings *profiles)
{
    bool all_split = true;
    for (size_t i = 0; i < group->count; i++) {
        all_split = all_split && group->gpus[i]->slice_count;
        for (size_t j = 0; j < group->gpus[i]->slice_count; j++) {
            const char *profile = group->gpus[i]->slices[j].profile;
            if (!*profile_text(profile).text)
                all_split = false;
            else if (!strings_contain(profiles, profile))
                strings_add(profiles, profile);
        }
    }
    return all_split;
}

static void add_invalid_single(struct strings *lines, const struct group *group)
{
    strings_addf(lines, NVIDIA "gpu.product=%s",
                 label_text_make(common(group, model_of, MIXED), "-MIG-INVALID").text);
    add_number(lines, NVIDIA, "gpu.count", 0);
    add_number(lines, NVIDIA, "gpu.replicas", 0);
    add_number(lines, NVIDIA, "gpu.memory", 0);
    add_words(lines, NVIDIA, "gpu.sharing-strategy", "");
}

static void add_resources(struct strings *lines, const struct group *group,
                          enum mig_strategy strategy)
{
    AUTO_STRINGS struct strings profiles = {0};
    bool all_split = list_profiles(group, &profiles);
    if (strategy != MIG_STRATEGY_NONE)
        add_words(lines, NVIDIA, "mig.strategy", strategy_names[strategy]);

    if (strategy != MIG_STRATEGY_SINGLE || count_in_mig_mode(group, MIG_ENABLED) == 0)
        add_whole_cards(lines, group);
    else if (all_split && profiles.count == 1)
        add_profile(lines, NVIDIA "gpu.", group, profiles.items[0]);
    else
        add_invalid_single(lines, group);

    for (size_t i = 0; strategy == MIG_STRATEGY_MIXED && i < profiles.count; i++) {
        AUTO_FREE char *prefix = xasprintf(NVIDIA "mig-%s.", profile_text(profiles.items[i]).text);
        add_profile(lines, prefix, group, profiles.items[i]);
    }
}

/* Models are told apart by their keys, so that no key is ever written twice. */
static struct label_text model_key(const struct gpu *gpu)
{
    struct label_text key = label_text_make(model_of(gpu), ".memory");
    *strrchr(key.text, '.') = '\0';
    return key;
}

static void add_models(struct strings *lines, const struct group *all)
{
    AUTO_STRINGS struct strings done = {0};
    for (size_t i = 0; i < all->count; i++) {
        struct label_text key = model_key(all->gpus[i]);
        if (strings_contain(&done, key.text))
            continue;
        strings_add(&done, key.text);
        struct group group = {0};
        for (size_t j = i; j < all->count; j++) {
            if (string_equal(model_key(all->gpus[j]).text, key.text))
                group.gpus[group.count++] = all->gpus[j];
        }
        AUTO_FREE char *prefix = xasprintf("gpulot/%s.", key.text);
        add_number(lines, prefix, "count", (int64_t)group.count);
        add_number(lines, prefix, "memory", least_memory_mib(&group));
    }
}

static void add_cards(struct strings *lines, const struct node *node, enum mig_strategy strategy)
{
    struct group group = {0};
    int64_t failed = 0;
    bool vgpu = false;
    for (size_t i = 0; i < MIN(node->gpu_count, NODE_MAX_GPUS); i++) {
        const struct gpu *gpu = &node->gpus[i];
        if (gpu->vendor != VENDOR_NVIDIA)
            continue;
        vgpu |= gpu->vgpu_guest;
        if (gpu->health == HEALTH_HEALTHY || gpu_is_awaited(gpu))
            group.gpus[group.count++] = gpu;
        else
            failed++;
    }
    add_words(lines, NVIDIA, "vgpu.present", vgpu ? "true" : "false");
    if (failed)
        add_number(lines, "gpulot/", "gpu.failed", failed);
    if (!group.count)
        return;
    add_versions(lines, node);
    add_host(lines, node, &group);
    add_architecture(lines, &group);
    add_resources(lines, &group, strategy);
    if (!common(&group, model_of, NULL))
        add_models(lines, &group);
}

void labels_make(const struct node *node, enum mig_strategy strategy, struct strings *lines)
{
    add_words(lines, "gpulot/", "version", GPULOT_VERSION);
    if (node->driver_state == DRIVER_OK || node->driver_state == DRIVER_RELEASED)
        add_cards(lines, node, strategy);
    else
        add_words(lines, "gpulot/", "driver", driver_state_name(node->driver_state));
    strings_sort(lines);
}
