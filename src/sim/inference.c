#include "sim/inference.h"

#include <ctype.h>
#include <strings.h>

#include "nvml/notation.h"

#define MOST_GPU_SLICES 7

/* "A30" is in "NVIDIA A30", but not in "NVIDIA RTX A3000". */
static bool has_model(const char *name, const char *model)
{
    const char *found = strstr(name, model);
    return found && !isdigit((unsigned char)found[strlen(model)]);
}

int64_t capability_infer(const char *architecture, const char *name)
{
    static const struct {
        const char *architecture, *model; /* the first match counts; NULL matches any model */
        int64_t capability;
    } parts[] = {
        {"Pascal", "P100", 6000},     {"Pascal", NULL, 6010},       {"Volta", "Xavier", 7020},
        {"Volta", NULL, 7000},        {"Turing", NULL, 7050},       {"Ampere", "A100", 8000},
        {"Ampere", "A800", 8000},     {"Ampere", "A30", 8000},      {"Ampere", "Orin", 8070},
        {"Ampere", NULL, 8060},       {"Ada Lovelace", NULL, 8090}, {"Hopper", NULL, 9000},
        {"Blackwell", "B100", 10000}, {"Blackwell", "B200", 10000}, {"Blackwell", "B300", 10030},
        {"Blackwell", "Thor", 11000}, {"Blackwell", "GB10", 12010}, {"Blackwell", "RTX", 12000},
    };
    for (size_t i = 0; i < ARRAY_LEN(parts); i++) {
        if (strcasecmp(architecture, parts[i].architecture) == 0 &&
            (!parts[i].model || has_model(name, parts[i].model)))
            return parts[i].capability;
    }
    return UNKNOWN;
}

bool memory_is_numa_node_infer(const char *name)
{
    return has_model(name, "GH200") || has_model(name, "GB200") || has_model(name, "GB300");
}

/* Compute instances divide their GPU instance's multiprocessors between them. */
static uint32_t compute_slices_of(const struct sim_card *card, const struct sim_slice *slice)
{
    uint64_t total = 0;
    for (size_t i = 0; i < card->slice_count; i++) {
        if (card->slices[i].gpu_instance == slice->gpu_instance)
            total += card->slices[i].attributes.multiprocessors;
    }
    uint64_t whole = slice->attributes.gpu_slices;
    if (!total)
        return (uint32_t)whole;
    return (uint32_t)MAX((whole * slice->attributes.multiprocessors + total / 2) / total, 1);
}

void profiles_infer(struct sim_card *card)
{
    for (size_t i = 0; i < card->slice_count; i++) {
        struct sim_slice *slice = &card->slices[i];
        struct nvml_attributes *attributes = &slice->attributes;
        /* A GPU slice brings at least one copy engine and one eighth of the memory. */
        uint32_t most = MIN(attributes->copy_engines, MOST_GPU_SLICES);
        if (card->memory_mib > 0)
            most = MIN(most, mig_memory_eighths((int64_t)attributes->memory_mib, card->memory_mib));
        attributes->gpu_slices = MAX(most, 1);
        attributes->compute_slices = compute_slices_of(card, slice);
        STRING_COPY(slice->profile, mig_profile_label(attributes, card->memory_mib).text);
    }
}
