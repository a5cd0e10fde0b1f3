#include "kube/dra/attributes.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/alloc.h"
#include "base/text.h"
#include "inventory/attribute.h"
#include "nvml/notation.h"

#define STRING_MAX_BYTES 64

static void set_string(json_t *attributes, const char *name, const char *value)
{
    char cut[STRING_MAX_BYTES + 1];
    AUTO_TEXT struct text printable = {0};
    text_add_printable(&printable, value);
    STRING_COPY(cut, text_get(&printable));
    json_object_set_new(attributes, name, json_pack("{ss}", "string", cut));
}

/* A semantic version has three numbers and no leading zeros. What is unknown is 0.0.0. */
static void set_version(json_t *attributes, const char *name, const char *dotted)
{
    AUTO_STRINGS struct strings parts = {0};
    strings_split(&parts, dotted, '.');
    int64_t numbers[3] = {0};
    for (size_t i = 0; i < MIN(parts.count, ARRAY_LEN(numbers)); i++)
        IGNORE(integer_parse(parts.items[i], 0, INT32_MAX, &numbers[i], NULL));
    json_object_set_new(attributes, name,
                        json_pack("{so}", "version",
                                  json_sprintf("%" PRId64 ".%" PRId64 ".%" PRId64, numbers[0],
                                               numbers[1], numbers[2])));
}

/* The driver's brand is not in the inventory, but the name tells it. */
static const char *brand_of(const char *name)
{
    static const struct {
        const char *word, *brand;
    } brands[] = {{"GeForce", "GeForce"}, {"TITAN", "Titan"},   {"Quadro RTX", "QuadroRTX"},
                  {"Quadro", "Quadro"},   {"RTX", "NvidiaRTX"}, {"Tesla", "Tesla"}};
    for (size_t i = 0; i < ARRAY_LEN(brands); i++) {
        if (strstr(name, brands[i].word))
            return brands[i].brand;
    }
    return "Nvidia";
}

/* "Ada Lovelace" for ada-lovelace. The caller frees it. */
static char *architecture_of(const struct gpu *gpu)
{
    const char *family = gpu_family(gpu->capability_major, gpu->capability_minor);
    char *name = xstrdup(*family && !string_equal(family, "undefined") ? family : "unknown");
    for (char *letter = name; *letter; letter++) {
        if (*letter == '-')
            *letter = ' ';
        else if (letter == name || letter[-1] == ' ')
            *letter = (char)toupper((unsigned char)*letter);
    }
    return name;
}

/* The first card that a path of such links leads to. */
static size_t first_reached(const struct node *node, const struct gpu *gpu,
                            bool (*joins)(struct link link))
{
    size_t count = MIN(node->gpu_count, NODE_MAX_GPUS), reached[NODE_MAX_GPUS], found = 1;
    size_t first = reached[0] = (size_t)(gpu - node->gpus);
    bool seen[NODE_MAX_GPUS] = {0};
    for (size_t from = 0; from < found; from++) {
        for (size_t to = 0; to < count; to++) {
            if (seen[to] || to == reached[0] || !joins(node_link(node, reached[from], to)))
                continue;
            seen[to] = true;
            reached[found++] = to;
            first = MIN(first, to);
        }
    }
    return first;
}

static bool is_nvlink(struct link link)
{
    return link.nvlinks > 0;
}

static bool is_below_one_root(struct link link)
{
    return link.pcie >= PCIE_HOST_BRIDGE;
}

size_t kube_dra_nvlink_group(const struct node *node, const struct gpu *gpu)
{
    return first_reached(node, gpu, is_nvlink);
}

/* Without the kernel's word, cards that the driver puts below one root are named for the first. */
static void set_pci(json_t *attributes, const struct node *node, const struct gpu *gpu,
                    const char *root)
{
    const struct gpu *first = &node->gpus[first_reached(node, gpu, is_below_one_root)];
    struct nvml_pci pci;
    AUTO_FREE char *bus_id = NULL, *guess = NULL;
    if (bus_id_parse(gpu->pci_bus_id, &pci))
        bus_id =
            xasprintf("%04x:%02x:%02x%s", pci.domain, pci.bus, pci.device, strchr(pci.bus_id, '.'));
    if (bus_id_parse(first->pci_bus_id, &pci))
        guess = xasprintf("pci%04x:%02x", pci.domain, pci.bus);
    set_string(attributes, "resource.kubernetes.io/pciBusID", bus_id ? bus_id : "");
    set_string(attributes, "resource.kubernetes.io/pcieRoot",
               root    ? root
               : guess ? guess
                       : first->uuid);
}

json_t *kube_dra_attributes(const struct node *node, const struct kube_unit *unit,
                            const char *pci_root)
{
    const struct mig_slice *slice;
    const struct gpu *gpu = node_find(node, unit->uuid, &slice);
    AUTO_FREE char *architecture = architecture_of(gpu);
    AUTO_FREE char *capability = xasprintf("%d.%d", gpu->capability_major, gpu->capability_minor);
    AUTO_FREE char *cuda = xasprintf("%d.%d", node->cuda_major, node->cuda_minor);
    json_t *attributes = json_pack("{s{si}}", "numaNode", "int", gpu->numa_node);
    set_string(attributes, "uuid", unit->uuid);
    set_string(attributes, "parentUUID", gpu->uuid);
    set_string(attributes, "profile", slice ? slice->profile : "");
    set_string(attributes, "productName", gpu->name);
    set_string(attributes, "brand", brand_of(gpu->name));
    set_string(attributes, "architecture", architecture);
    set_string(attributes, "addressingMode", gpu->memory_is_numa_node ? "ATS" : "");
    set_version(attributes, "cudaComputeCapability", capability);
    set_version(attributes, "driverVersion", node->driver_version);
    set_version(attributes, "cudaDriverVersion", cuda);
    set_pci(attributes, node, gpu, pci_root);
    set_string(attributes, "nvlinkGroup",
               slice ? slice->uuid : node->gpus[kube_dra_nvlink_group(node, gpu)].uuid);
    return attributes;
}

json_t *kube_dra_capacity(const struct node *node, const struct kube_unit *unit)
{
    const struct mig_slice *slice;
    const struct gpu *gpu = node_find(node, unit->uuid, &slice);
    json_t *capacity =
        json_pack("{s{so}}", "memory", "value",
                  json_sprintf("%" PRId64 "Mi", MAX(attribute_memory_mib(node, gpu, slice), 0)));
    if (!slice || unit->use != KUBE_USE_DRA)
        return capacity;
    const struct {
        const char *name;
        int count;
    } engines[] = {{"multiprocessors", slice->multiprocessors},
                   {"copyEngines", slice->copy_engines},
                   {"decoders", slice->decoders},
                   {"encoders", slice->encoders},
                   {"jpegEngines", slice->jpeg_engines},
                   {"ofaEngines", slice->ofa_engines}};
    for (size_t i = 0; i < ARRAY_LEN(engines); i++)
        json_object_set_new(
            capacity, engines[i].name,
            json_pack("{so}", "value", json_sprintf("%d", MAX(engines[i].count, 0))));
    return capacity;
}
