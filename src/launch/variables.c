#include "launch/variables.h"

#include <fnmatch.h>
#include <inttypes.h>

#include "api/instance.h"
#include "base/alloc.h"
#include "base/environment.h"
#include "launch/job_folder.h"
#include "launch/preload.h"
#include "launch/tree.h"
#include "request/mask.h"
#include "request/request.h"
#include "request/rocm_mask.h"

/* On unlike cards a share is not the same on each. The least is safe on all. */
static void add_share(const struct grant *grant, struct strings *changes)
{
    int64_t share_mib = INT64_MAX, memory_milli = INT64_MAX;
    for (const struct grant_gpu *gpu = grant->gpus; gpu < grant->gpus + grant->gpu_count; gpu++) {
        if (gpu->whole)
            continue;
        share_mib = MIN(share_mib, gpu->share_mib);
        memory_milli = MIN(memory_milli, gpu->memory_milli);
    }
    if (share_mib == INT64_MAX || share_mib == UNKNOWN)
        strings_add(changes, "GPULOT_SHARE_MIB");
    else
        strings_addf(changes, "GPULOT_SHARE_MIB=%" PRId64, share_mib);
    if (memory_milli == INT64_MAX)
        strings_add(changes, "GPULOT_SHARE_FRACTION");
    else
        strings_addf(changes, "GPULOT_SHARE_FRACTION=%s", milli_label(memory_milli).text);
}

/* A NULL `value` removes both. */
static void set_mask(struct strings *changes, const char *name, const char *own_name,
                     const char *value)
{
    environment_add_change(changes, name, value);
    environment_add_change(changes, own_name, value);
}

static void add_nvidia_masks(const struct job_facts *facts, const char *uuids,
                             struct strings *changes)
{
    AUTO_FREE char *mask =
        mask_write_cuda(facts->node, facts->reachable, facts->grant, facts->mask_by_uuid);
    strings_addf(changes, "NVIDIA_VISIBLE_DEVICES=%s", *uuids ? uuids : "void");
    set_mask(changes, "CUDA_VISIBLE_DEVICES", OWN_MASK_VARIABLE, mask);
    if (!node_has_vendor(facts->node, VENDOR_AMD))
        return;
    /* ROCR's leaves HIP nothing to choose from. Ray insists on HIP's beside it, equal to CUDA's. */
    set_mask(changes, "ROCR_VISIBLE_DEVICES", OWN_ROCR_MASK_VARIABLE, "");
    set_mask(changes, "HIP_VISIBLE_DEVICES", OWN_HIP_MASK_VARIABLE, mask);
}

static bool rocm_has_uuids(const struct job_facts *facts)
{
    for (size_t i = 0; i < facts->grant->gpu_count; i++) {
        const struct gpu *gpu = node_find(facts->node, facts->grant->gpus[i].uuid, NULL);
        if (!gpu || !gpu->amd.named_by_rocm)
            return false;
    }
    return true;
}

/* HIP's mask chooses among the cards that ROCR's has left, so it is made to hide none of them. Ray
 * insists that it be set, and that CUDA's be unset or equal to it. Where CUDA's has NVIDIA cards to
 * hide, both can be the UUIDs, which name no card to CUDA. */
static void add_amd_masks(const struct job_facts *facts, const char *uuids, struct strings *changes)
{
    AUTO_FREE char *mask =
        rocm_mask_write(facts->node, facts->reachable, facts->grant, facts->mask_by_uuid);
    AUTO_TEXT struct text numbers = {0};
    for (size_t i = 0; i < facts->grant->gpu_count; i++)
        text_addf(&numbers, "%s%zu", i ? "," : "", i);
    const char *hip = numbers.data, *cuda = NULL;
    if (mask_reaches_nvidia(facts->node, facts->reachable)) {
        hip = rocm_has_uuids(facts) ? uuids : hip;
        cuda = rocm_has_uuids(facts) ? uuids : "";
    }
    set_mask(changes, "ROCR_VISIBLE_DEVICES", OWN_ROCR_MASK_VARIABLE, mask);
    set_mask(changes, "HIP_VISIBLE_DEVICES", OWN_HIP_MASK_VARIABLE, hip);
    set_mask(changes, "CUDA_VISIBLE_DEVICES", OWN_MASK_VARIABLE, cuda);
    strings_add(changes, "GPU_DEVICE_ORDINAL");
    strings_add(changes, "NVIDIA_VISIBLE_DEVICES=void");
}

/* 0 removes the variable. */
static void add_number(struct strings *changes, const char *name, int64_t number)
{
    if (number)
        strings_addf(changes, "%s=%" PRId64, name, number);
    else
        strings_add(changes, name);
}

void variables_for_job(const struct job_facts *facts, struct strings *changes)
{
    AUTO_FREE char *uuids = mask_write_uuids(facts->grant);
    const struct gpu *first =
        *uuids ? node_find(facts->node, facts->grant->gpus[0].uuid, NULL) : NULL;
    strings_addf(changes, "GPULOT_JOB_ID=%s", job_id_label(facts->id).text);
    strings_addf(changes, TOKEN_VARIABLE "=%s", facts->tokens);
    strings_addf(changes, "GPULOT_GPUS=%s", uuids);
    if (first && first->vendor == VENDOR_AMD)
        add_amd_masks(facts, uuids, changes);
    else
        add_nvidia_masks(facts, uuids, changes);
    strings_add(changes, "CUDA_DEVICE_ORDER=PCI_BUS_ID");
    strings_add(changes, MANAGER_VARIABLE);
    if (facts->id.index == NO_INDEX)
        strings_add(changes, "GPULOT_ARRAY_INDEX");
    else
        strings_addf(changes, "GPULOT_ARRAY_INDEX=%d", facts->id.index);
    add_share(facts->grant, changes);
    add_number(changes, "GPULOT_ATTEMPT", facts->attempt);
    add_number(changes, "GPULOT_DEADLINE", facts->deadline_s);
    add_number(changes, OWN_THREADS_VARIABLE, facts->threads);
}

/* A job that was submitted from a batch job outlasts that job's folder. */
static void forget_outer_folder(const struct text *environment, const struct strings *changes,
                                struct strings *derived)
{
    static const char *const patterns[] = {"TMPDIR", "*_MCA_*", "HYDRA_*"};
    const char *outer = environment_get(environment, JOB_FOLDER_VARIABLE);
    bool leaves = false;
    for (size_t i = 0; outer && *outer && i < changes->count; i++)
        leaves = leaves || string_starts(changes->items[i], JOB_FOLDER_VARIABLE);
    AUTO_FREE char **entries = leaves ? environment_vector(environment) : NULL;
    for (char **entry = entries; entry && *entry; entry++) {
        AUTO_FREE char *name = xstrndup(*entry, strcspn(*entry, "="));
        for (size_t i = 0; i < ARRAY_LEN(patterns); i++) {
            if (fnmatch(patterns[i], name, 0) == 0 && strstr(*entry, outer))
                strings_add(derived, name);
        }
        /* These make sense only with the launcher that was in that folder. */
        if (string_equal(name, "HYDRA_LAUNCHER_EXEC") && strstr(*entry, outer)) {
            strings_add(derived, "HYDRA_LAUNCHER");
            strings_add(derived, "HYDRA_ENV");
        }
    }
}

void variables_apply(struct text *environment, const struct strings *changes)
{
    /* Emptied and not removed, since no mask at all would show every such card. */
    static const char *const foreign_masks[] = {"ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES",
                                                "GPU_DEVICE_ORDINAL", "ZE_AFFINITY_MASK"};
    AUTO_STRINGS struct strings derived = {0};
    for (size_t i = 0; i < ARRAY_LEN(foreign_masks); i++) {
        if (environment_get(environment, foreign_masks[i]))
            strings_addf(&derived, "%s=", foreign_masks[i]);
    }
    forget_outer_folder(environment, changes, &derived);
    preload_merge(environment, changes, &derived);
    if (derived.count)
        environment_change(environment, &derived);
    environment_change(environment, changes);
}

/* torchrun reads each of its flags from a variable that begins with PET_. */
void variables_for_hosts(const struct job_launch *launch, size_t gpus_here, struct strings *changes)
{
    bool multi_node = launch->hosts.count > 1;
    if (!multi_node && !environment_get(&launch->environment, "GPULOT_NODES"))
        return;
    AUTO_STRINGS struct strings all = {0};
    AUTO_FREE char *list = strings_join(&launch->hosts, ",");
    strings_addf(&all, "GPULOT_NODES=%s", list);
    strings_addf(&all, "GPULOT_NODE_RANK=%d", launch->rank);
    for (int twice = 0; twice < 2 && !launch->spec.exec.ranks_own_tasks; twice++) {
        const char *prefix = twice ? "PET_" : "";
        strings_addf(&all, "%sNNODES=%zu", prefix, launch->hosts.count);
        strings_addf(&all, "%sNODE_RANK=%d", prefix, launch->rank);
        strings_addf(&all, "%sNPROC_PER_NODE=%zu", prefix, MAX(gpus_here, 1));
        strings_addf(&all, "%sMASTER_ADDR=%s", prefix, launch->rendezvous.address);
        strings_addf(&all, "%sMASTER_PORT=%d", prefix, launch->rendezvous.port);
    }
    /* A job that was submitted from a multi-node job must not take that one's rank. */
    for (size_t i = 0; i < all.count; i++) {
        if (!multi_node)
            *strchr(all.items[i], '=') = '\0';
        strings_add(changes, all.items[i]);
    }
}

/* Adds NAME=VALUE with those items of the list in the variable `own_name` that are at `places`. */
static void add_part_of_mask(struct strings *changes, const char *name, const char *own_name,
                             uint64_t places)
{
    const char *whole = getenv(own_name);
    if (!whole)
        return;
    AUTO_STRINGS struct strings items = {0}, kept = {0};
    strings_split(&items, whole, ',');
    for (size_t i = 0; i < MIN(items.count, 64); i++) {
        if (places >> i & 1)
            strings_add(&kept, items.items[i]);
    }
    AUTO_FREE char *part = strings_join(&kept, ",");
    environment_add_change(changes, name, part);
}

void variables_for_cards(uint64_t places, struct strings *changes)
{
    const char *rocr = getenv(OWN_ROCR_MASK_VARIABLE), *hip = getenv(OWN_HIP_MASK_VARIABLE);
    bool is_amd = rocr && *rocr;
    /* HIP's numbers count from 0 among the cards that ROCR's mask has left. */
    int count = __builtin_popcountll(places);
    uint64_t first = count ? UINT64_MAX >> (64 - count) : 0;
    add_part_of_mask(changes, "CUDA_VISIBLE_DEVICES", OWN_MASK_VARIABLE, places);
    add_part_of_mask(changes, "ROCR_VISIBLE_DEVICES", OWN_ROCR_MASK_VARIABLE, places);
    add_part_of_mask(changes, "HIP_VISIBLE_DEVICES", OWN_HIP_MASK_VARIABLE,
                     is_amd && hip && *hip == '0' ? first : places);
    if (is_amd || !places)
        strings_add(changes, "NVIDIA_VISIBLE_DEVICES=void");
    else
        add_part_of_mask(changes, "NVIDIA_VISIBLE_DEVICES", "GPULOT_GPUS", places);
}
