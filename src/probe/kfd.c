#include "probe/kfd.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/text.h"
#include "probe/sysfs.h"

#define LINK_XGMI 11
#define HEAP_VRAM_PUBLIC 1
#define HEAP_VRAM_PRIVATE 2
#define FUNCTION_BITS 3

/* One entry of the topology: a processor, a card or a partition. */
struct kfd_node {
    int64_t number;
    char *folder, *properties;
    bool is_gpu;
    size_t place; /* among the cards; NODE_MAX_GPUS if it is not one */
};

struct kfd_nodes {
    struct kfd_node *items;
    size_t count, gpu_count;
};

bool kfd_property(const char *text, const char *key, uint64_t *value)
{
    size_t length = strlen(key);
    for (const char *line = text; line; line = strchr(line, '\n')) {
        line += *line == '\n';
        if (!string_starts(line, key) || line[length] != ' ' ||
            !isdigit((unsigned char)line[length + 1]))
            continue;
        errno = 0;
        *value = strtoull(line + length + 1, NULL, 10);
        return errno == 0;
    }
    return false;
}

/* For the properties in which the kernel itself says "none" with 0. */
static uint64_t property(const char *text, const char *key)
{
    uint64_t value = 0;
    return kfd_property(text, key, &value) ? value : 0;
}

/* A card that a cgroup denies us has unreadable properties, and ROCm does not count it either. */
static struct kfd_nodes read_kfd_nodes(const char *nodes, const struct numbers *numbers)
{
    struct kfd_nodes all = {0};
    for (size_t i = 0; i < numbers->count; i++) {
        struct kfd_node *entry = ARRAY_PUSH(all.items, all.count);
        entry->number = numbers->items[i];
        entry->folder = xasprintf("%s/%" PRId64, nodes, entry->number);
        entry->properties = sysfs_text(entry->folder, "properties");
        entry->is_gpu = property(entry->properties, "simd_count") > 0;
        entry->place = entry->is_gpu ? MIN(all.gpu_count, NODE_MAX_GPUS) : NODE_MAX_GPUS;
        all.gpu_count += entry->is_gpu;
    }
    return all;
}

static void kfd_nodes_clear(struct kfd_nodes *all)
{
    for (size_t i = 0; i < all->count; i++) {
        free(all->items[i].folder);
        free(all->items[i].properties);
    }
    free(all->items);
}

/* Adds the `properties` of each numbered entry of the topology node's `list`. */
static void read_list(const struct kfd_node *entry, const char *list, struct strings *entries)
{
    AUTO_FREE char *folder = xasprintf("%s/%s", entry->folder, list);
    AUTO_NUMBERS struct numbers numbers = sysfs_list_numbers(folder);
    for (size_t i = 0; i < numbers.count; i++) {
        AUTO_FREE char *name = xasprintf("%" PRId64 "/properties", numbers.items[i]);
        AUTO_FREE char *text = sysfs_text(folder, name);
        if (text)
            strings_add(entries, text);
    }
}

static int64_t vram_mib(const struct kfd_node *entry)
{
    AUTO_STRINGS struct strings banks = {0};
    read_list(entry, "mem_banks", &banks);
    int64_t mib = 0;
    for (size_t i = 0; i < banks.count; i++) {
        uint64_t heap = property(banks.items[i], "heap_type");
        if (heap == HEAP_VRAM_PUBLIC || heap == HEAP_VRAM_PRIVATE)
            mib =
                MIN(mib + (int64_t)(property(banks.items[i], "size_in_bytes") >> 20), SIZE_MAX_MIB);
    }
    return mib ? mib : UNKNOWN;
}

static uint64_t slot_of(const struct kfd_node *entry)
{
    return property(entry->properties, "domain") << 16 |
           property(entry->properties, "location_id") >> FUNCTION_BITS;
}

/* Where a PCI function would stand, a partition has its number. */
static bool is_partition(const struct kfd_nodes *all, const struct kfd_node *entry,
                         const char *board)
{
    AUTO_FREE char *mode = sysfs_text(board, "current_compute_partition");
    if (mode && strstr(mode, "PX"))
        return !string_equal(mode, "SPX");
    uint64_t id = property(entry->properties, "unique_id");
    for (const struct kfd_node *other = all->items; other < all->items + all->count; other++) {
        if (other != entry && other->is_gpu && slot_of(other) == slot_of(entry) && id &&
            property(other->properties, "unique_id") == id)
            return true;
    }
    return false;
}

/* Sets the bus id and the partition, and gives the PCI device's folder. */
static char *locate(const struct kfd_nodes *all, const struct kfd_node *entry, const char *root,
                    struct gpu *gpu)
{
    unsigned domain = (unsigned)property(entry->properties, "domain");
    unsigned location = (unsigned)property(entry->properties, "location_id");
    unsigned bus = location >> 8 & 0xff, device = location >> FUNCTION_BITS & 0x1f;
    unsigned function = location & ((1U << FUNCTION_BITS) - 1);
    AUTO_FREE char *slot =
        xasprintf("%s/bus/pci/devices/%04x:%02x:%02x", root, domain, bus, device);
    AUTO_FREE char *board = xasprintf("%s.0", slot);
    if (is_partition(all, entry, board)) {
        gpu->amd.partition = (int)function;
        function = 0;
    }
    snprintf(gpu->pci_bus_id, sizeof gpu->pci_bus_id, "%08X:%02X:%02X.%u", domain, bus, device,
             function);
    return xasprintf("%s.%u", slot, function);
}

static void identify(const struct kfd_node *entry, struct gpu *gpu)
{
    AUTO_TEXT struct text uuid = {0};
    uint64_t id = property(entry->properties, "unique_id");
    if (id)
        text_addf(&uuid, "GPU-%016" PRIx64, id);
    else
        text_addf(&uuid, "GPU-pci-%04" PRIx64 "-%04" PRIx64, property(entry->properties, "domain"),
                  property(entry->properties, "location_id"));
    if (gpu->amd.partition != UNKNOWN)
        text_addf(&uuid, "-p%d", gpu->amd.partition);
    STRING_COPY(gpu->uuid, text_get(&uuid));
    gpu->amd.named_by_rocm = id && gpu->amd.partition == UNKNOWN;
}

/* 90010 is gfx90a. */
static void read_target(const struct kfd_node *entry, struct gpu *gpu)
{
    static const uint64_t integrated[] = {80001,  80100,  90002,  90009,  90012,  100303, 100305,
                                          100306, 100307, 110003, 110500, 110501, 110502, 110503};
    uint64_t version = property(entry->properties, "gfx_target_version");
    if (version)
        snprintf(gpu->amd.target, sizeof gpu->amd.target, "gfx%u%x%x",
                 (unsigned)(version / 10000 % 100), (unsigned)(version / 100 % 100),
                 (unsigned)(version % 100));
    for (size_t i = 0; i < ARRAY_LEN(integrated); i++)
        gpu->amd.integrated = gpu->amd.integrated || integrated[i] == version;
}

/* The kernel has a product's name only for some server boards, and then it may be a part number. */
static void read_name(const struct kfd_node *entry, const char *pci_folder, struct gpu *gpu)
{
    static const struct {
        uint64_t device_id;
        const char *model;
    } instincts[] = {
        {0x738c, "MI100"},        {0x740f, "MI210"},  {0x7408, "MI250X"},
        {0x740c, "MI250X/MI250"}, {0x74a0, "MI300A"}, {0x74a1, "MI300X"},
        {0x74a2, "MI308X"},       {0x74a5, "MI325X"}, {0x75a0, "MI350X"},
    };
    uint64_t device_id = property(entry->properties, "device_id");
    for (size_t i = 0; i < ARRAY_LEN(instincts); i++) {
        if (instincts[i].device_id == device_id) {
            snprintf(gpu->name, sizeof gpu->name, "AMD Instinct %s", instincts[i].model);
            return;
        }
    }
    AUTO_FREE char *product = sysfs_text(pci_folder, "product_name");
    if (product && *product)
        STRING_COPY(gpu->name, product);
    else
        snprintf(gpu->name, sizeof gpu->name, "AMD %s (device %04" PRIx64 ")",
                 *gpu->amd.target ? gpu->amd.target : "GPU", device_id);
}

static void describe_card(struct kfd_topology *topology, const struct kfd_nodes *all,
                          const struct kfd_node *entry, const char *root)
{
    struct gpu *gpu = &topology->node->gpus[entry->place];
    struct kfd_place *place = &topology->places[entry->place];
    gpu->vendor = VENDOR_AMD;
    place->node_folder = xstrdup(entry->folder);
    place->pci_folder = locate(all, entry, root, gpu);
    place->gpu_id = sysfs_number(entry->folder, "gpu_id");
    identify(entry, gpu);
    read_target(entry, gpu);
    read_name(entry, place->pci_folder, gpu);
    uint64_t minor = property(entry->properties, "drm_render_minor");
    gpu->minor = minor && minor <= INT32_MAX ? (int)minor : UNKNOWN;
    gpu->numa_node = (int)sysfs_number(place->pci_folder, "numa_node");
    gpu->pci_class = (int)sysfs_number(place->pci_folder, "class");
    gpu->memory_mib = vram_mib(entry);
    if (gpu->memory_mib == UNKNOWN && gpu->amd.partition == UNKNOWN) {
        int64_t mib = sysfs_mib(place->pci_folder, "mem_info_vram_total");
        gpu->memory_mib = mib > 0 ? MIN(mib, SIZE_MAX_MIB) : UNKNOWN;
    }
}

static const struct kfd_node *find_kfd_node(const struct kfd_nodes *all, uint64_t number)
{
    for (size_t i = 0; i < all->count; i++) {
        if ((uint64_t)all->items[i].number == number)
            return &all->items[i];
    }
    return NULL;
}

/* Processors come first in the topology, one for each NUMA node and in their order. */
static void follow_links(struct node *node, const struct kfd_nodes *all,
                         const struct kfd_node *entry)
{
    struct gpu *gpu = &node->gpus[entry->place];
    AUTO_STRINGS struct strings links = {0};
    read_list(entry, "io_links", &links);
    for (size_t i = 0; i < links.count; i++) {
        uint64_t to = 0;
        const struct kfd_node *peer =
            kfd_property(links.items[i], "node_to", &to) ? find_kfd_node(all, to) : NULL;
        if (!peer || peer == entry)
            continue;
        if (peer->place < NODE_MAX_GPUS && property(links.items[i], "type") == LINK_XGMI)
            node_set_link(node, entry->place, peer->place, (struct link){.nvlinks = 1});
        else if (gpu->numa_node == UNKNOWN && property(peer->properties, "cpu_cores_count"))
            gpu->numa_node = (int)peer->number;
    }
}

static void add_pcie_paths(struct node *node)
{
    for (size_t a = 0; a < node->gpu_count; a++) {
        for (size_t b = 0; b < a; b++) {
            const struct gpu *first = &node->gpus[a], *second = &node->gpus[b];
            struct link link = node_link(node, a, b);
            if (string_equal(first->pci_bus_id, second->pci_bus_id))
                link.pcie = PCIE_BOARD;
            else if (first->numa_node != UNKNOWN && second->numa_node != UNKNOWN)
                link.pcie = first->numa_node == second->numa_node ? PCIE_NUMA_NODE : PCIE_SYSTEM;
            node_set_link(node, a, b, link);
        }
    }
}

static void explain_absence(struct node *node, const char *root, const char *nodes)
{
    bool has_root = access(root, F_OK) == 0;
    node->driver_state = has_root ? DRIVER_ABSENT : DRIVER_FAILED;
    snprintf(node->driver_problem, sizeof node->driver_problem,
             has_root ? "the amdgpu driver is not loaded (there is nothing in %s)"
                      : "sysfs_root: there is no %s",
             has_root ? nodes : root);
}

void kfd_refresh(struct kfd_topology *topology, const char *root)
{
    AUTO_FREE char *nodes = xasprintf("%s" KFD_NODES, root);
    AUTO_NUMBERS struct numbers numbers = sysfs_list_numbers(nodes);
    AUTO_FREE char *edition =
        xasprintf("%" PRId64 " %" PRIx64, sysfs_number(nodes, "../generation_id"),
                  bytes_hash(numbers.items, numbers.count * sizeof *numbers.items));
    if (numbers.count && topology->edition && string_equal(topology->edition, edition))
        return;
    kfd_clear(topology);
    topology->edition = TAKE(edition);

    AUTO(kfd_nodes_clear) struct kfd_nodes all = read_kfd_nodes(nodes, &numbers);
    struct node *node = topology->node = node_new("", MIN(all.gpu_count, NODE_MAX_GPUS));
    if (!numbers.count)
        explain_absence(node, root, nodes);
    else if (all.gpu_count > NODE_MAX_GPUS)
        snprintf(node->driver_problem, sizeof node->driver_problem,
                 "only the first %d of %zu cards are used", NODE_MAX_GPUS, all.gpu_count);
    for (size_t i = 0; i < all.count; i++) {
        if (all.items[i].place == NODE_MAX_GPUS)
            continue;
        describe_card(topology, &all, &all.items[i], root);
        follow_links(node, &all, &all.items[i]);
    }
    add_pcie_paths(node);
}

void kfd_clear(struct kfd_topology *topology)
{
    for (size_t i = 0; i < ARRAY_LEN(topology->places); i++) {
        free(topology->places[i].node_folder);
        free(topology->places[i].pci_folder);
    }
    node_free(topology->node);
    free(topology->edition);
    *topology = (struct kfd_topology){0};
}
