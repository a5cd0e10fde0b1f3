#include "inventory/attribute.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "base/text.h"

enum fact {
    FACT_CAPABILITY,
    FACT_CLIQUE,
    FACT_CUDA,
    FACT_DRIVER,
    FACT_HOST,
    FACT_INDEX,
    FACT_LABEL,
    FACT_MEMORY,
    FACT_MIG,
    FACT_MINOR,
    FACT_MODE,
    FACT_NAME,
    FACT_NOMINAL,
    FACT_NUMA,
    FACT_PCI,
    FACT_PROFILE,
    FACT_TARGET,
    FACT_UNIFIED,
    FACT_UUID,
    FACT_VENDOR,
};

/* docs/constraints.md lists these too. */
static const struct attribute attributes[] = {
    {"compute_capability", ATTRIBUTE_VERSION, FACT_CAPABILITY},
    {"compute_mode", ATTRIBUTE_TEXT, FACT_MODE},
    {"cuda_version", ATTRIBUTE_VERSION, FACT_CUDA},
    {"driver_version", ATTRIBUTE_VERSION, FACT_DRIVER},
    {"fabric_clique", ATTRIBUTE_TEXT, FACT_CLIQUE},
    {"gfx_target", ATTRIBUTE_TEXT, FACT_TARGET},
    {"host", ATTRIBUTE_TEXT, FACT_HOST},
    {"index", ATTRIBUTE_NUMBER, FACT_INDEX},
    {ATTRIBUTE_LABEL_PREFIX "KEY", ATTRIBUTE_TEXT, FACT_LABEL},
    {"memory", ATTRIBUTE_SIZE, FACT_MEMORY},
    {"memory_mib", ATTRIBUTE_MIB, FACT_MEMORY},
    {"mig", ATTRIBUTE_FLAG, FACT_MIG},
    {"mig_profile", ATTRIBUTE_TEXT, FACT_PROFILE},
    {"minor", ATTRIBUTE_NUMBER, FACT_MINOR},
    {"model", ATTRIBUTE_TEXT, FACT_NAME},
    {"name", ATTRIBUTE_TEXT, FACT_NAME},
    {"nominal_gib", ATTRIBUTE_GIB, FACT_NOMINAL},
    {"numa_node", ATTRIBUTE_NUMBER, FACT_NUMA},
    {"pci_bus_id", ATTRIBUTE_TEXT, FACT_PCI},
    {"unified_memory", ATTRIBUTE_FLAG, FACT_UNIFIED},
    {"uuid", ATTRIBUTE_TEXT, FACT_UUID},
    {"vendor", ATTRIBUTE_TEXT, FACT_VENDOR},
};

/* The KEY of label.KEY, or NULL for any other name. */
static const char *label_key(const char *name)
{
    size_t length = strlen(ATTRIBUTE_LABEL_PREFIX);
    return !strncasecmp(name, ATTRIBUTE_LABEL_PREFIX, length) && name[length] ? name + length
                                                                              : NULL;
}

const struct attribute *attribute_find(const char *name, struct error *err)
{
    for (size_t i = 0; i < ARRAY_LEN(attributes); i++) {
        if (label_key(name) ? attributes[i].id == FACT_LABEL
                            : !strcasecmp(attributes[i].name, name))
            return &attributes[i];
    }
    AUTO_TEXT struct text known = {0};
    for (size_t i = 0; i < ARRAY_LEN(attributes); i++) {
        text_separate(&known, ", ");
        text_add(&known, attributes[i].name);
    }
    error_set(err, ERROR_INVALID, "unknown attribute '%.80s'; the attributes are %s", name,
              text_get(&known));
    return NULL;
}

bool attribute_is_of_host(const struct attribute *attribute)
{
    return attribute->id == FACT_HOST || attribute->id == FACT_LABEL;
}

int64_t attribute_memory_mib(const struct node *node, const struct gpu *gpu,
                             const struct mig_slice *slice)
{
    int64_t mib = slice ? slice->memory_mib : gpu->unified_memory ? node->ram_mib : gpu->memory_mib;
    return mib > 0 ? mib : UNKNOWN;
}

int64_t attribute_usable_mib(const struct node *node, const struct gpu *gpu,
                             const struct mig_slice *slice)
{
    int64_t mib = attribute_memory_mib(node, gpu, slice);
    bool reserves = !slice && gpu->memory_reserved_mib > 0 && gpu->memory_reserved_mib < mib;
    return reserves ? mib - gpu->memory_reserved_mib : mib;
}

/* The 10 of 1g.10gb or of 1c.2g.10gb+me. */
static int64_t profile_gib(const char *profile)
{
    for (const char *dot = strchr(profile, '.'); dot; dot = strchr(dot + 1, '.')) {
        char *end = NULL;
        long gib = strtol(dot + 1, &end, 10);
        if (gib > 0 && gib <= SIZE_MAX_MIB / 1024 && string_starts(end, "gb"))
            return gib;
    }
    return UNKNOWN;
}

int64_t attribute_nominal_gib(const struct node *node, const struct gpu *gpu,
                              const struct mig_slice *slice)
{
    int64_t memory_mib = attribute_memory_mib(node, gpu, slice);
    if (memory_mib == UNKNOWN)
        return UNKNOWN;
    int64_t named_gib = slice ? profile_gib(slice->profile) : UNKNOWN;
    return named_gib != UNKNOWN ? named_gib : nominal_gib(memory_mib);
}

static struct attribute_value from_text(const char *text)
{
    struct attribute_value value = {.number = UNKNOWN};
    STRING_COPY(value.text, text ? text : "");
    return value;
}

static struct attribute_value from_number(int64_t number)
{
    struct attribute_value value = {.number = number};
    if (number != UNKNOWN)
        snprintf(value.text, sizeof value.text, "%" PRId64, number);
    return value;
}

static struct attribute_value from_version(int major, int minor)
{
    struct attribute_value value = {.number = UNKNOWN};
    if (major != UNKNOWN)
        snprintf(value.text, sizeof value.text, "%d.%d", major, MAX(minor, 0));
    return value;
}

static const char *label_value(const struct node *node, const char *key)
{
    size_t length = strlen(key);
    for (size_t i = 0; i < node->labels.count; i++) {
        const char *label = node->labels.items[i];
        if (!strncasecmp(label, key, length) && label[length] == '=')
            return label + length + 1;
    }
    return NULL;
}

struct attribute_value attribute_read(const struct attribute *attribute, const char *name,
                                      const struct node *node, const struct gpu *gpu,
                                      const struct mig_slice *slice)
{
    switch ((enum fact)attribute->id) {
    case FACT_CAPABILITY:
        return from_version(gpu->capability_major, gpu->capability_minor);
    case FACT_CLIQUE:
        return from_text(gpu->fabric_clique);
    case FACT_CUDA:
        return from_version(gpu->vendor == VENDOR_NVIDIA ? node->cuda_major : UNKNOWN,
                            node->cuda_minor);
    case FACT_DRIVER:
        return from_text(gpu->vendor == VENDOR_NVIDIA ? node->driver_version : NULL);
    case FACT_HOST:
        return from_text(node->name);
    case FACT_INDEX:
        return from_number(gpu->index);
    case FACT_LABEL:
        return from_text(label_value(node, label_key(name)));
    case FACT_MEMORY:
        return from_number(attribute_memory_mib(node, gpu, slice));
    case FACT_MIG:
        return from_text(slice ? "true" : "false");
    case FACT_MINOR:
        return from_number(gpu->minor);
    case FACT_MODE:
        return from_text(compute_mode_name(gpu->compute_mode));
    case FACT_NAME:
        return from_text(gpu->name);
    case FACT_NOMINAL:
        return from_number(attribute_nominal_gib(node, gpu, slice));
    case FACT_NUMA:
        return from_number(gpu->numa_node);
    case FACT_PCI:
        return from_text(gpu->pci_bus_id);
    case FACT_PROFILE:
        return from_text(slice ? slice->profile : NULL);
    case FACT_TARGET:
        return from_text(gpu->amd.target);
    case FACT_UNIFIED:
        return from_text(gpu->unified_memory ? "true" : "false");
    case FACT_UUID:
        return from_text(slice ? slice->uuid : gpu->uuid);
    case FACT_VENDOR:
        return from_text(vendor_name(gpu->vendor));
    }
    return from_text(NULL);
}
