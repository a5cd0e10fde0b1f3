#include "probe/links.h"

#include <stdio.h>

#include "base/text.h"
#include "nvml/notation.h"
#include "probe/sysfs.h"

#define BRIDGE_PCI_CLASS 0x0680 /* less the interface byte; an NVSwitch is one */

static bool leads_to_switch(const struct card *card, const struct library *library, unsigned lane,
                            const char *far_bus_id)
{
    unsigned type = 0;
    if (LIBRARY_CALL(library->lane_type, card->device, lane, &type) == NVML_SUCCESS)
        return type == NVML_NVLINK_DEVICE_TYPE_SWITCH;
    return string_equal(far_bus_id, NVML_HIDDEN_SWITCH_BUS_ID) ||
           sysfs_read_slot("", far_bus_id).pci_class >> 8 == BRIDGE_PCI_CLASS;
}

void links_read_lanes(struct card *card, const struct library *library)
{
    card->switch_lanes = card->dead_lanes = card->direct_lane_count = 0;
    for (unsigned lane = 0; lane < NVML_MOST_LINKS; lane++) {
        unsigned active = 0;
        if (!card_answered(card, LIBRARY_CALL(library->lane_state, card->device, lane, &active)))
            continue;
        if (!active) {
            card->dead_lanes++;
            continue;
        }
        struct nvml_pci reported = {0}, far = {0};
        if (LIBRARY_CALL_EITHER(library->lane_pci, library->lane_pci_v1, card->device, lane,
                                &reported) == NVML_SUCCESS)
            bus_id_of(&reported, &far);
        if (leads_to_switch(card, library, lane, far.bus_id))
            card->switch_lanes++;
        else if (*far.bus_id)
            memcpy(card->direct_lanes[card->direct_lane_count++], far.bus_id, sizeof far.bus_id);
    }
}

static int ask_for_fabric(const struct card *card, const struct library *library,
                          struct nvml_fabric_v3 *fabric)
{
    /* The second version is the start of the third. */
    static const uint32_t versions[] = {NVML_VERSION_OF(struct nvml_fabric_v3, 3),
                                        NVML_VERSION_OF(struct nvml_fabric_v2, 2)};
    for (size_t i = 0; i < ARRAY_LEN(versions); i++) {
        *fabric = (struct nvml_fabric_v3){.version = versions[i]};
        int status = LIBRARY_CALL(library->fabric, card->device, fabric);
        if (!library_lacks(status))
            return status;
    }
    struct nvml_fabric old = {0};
    int status = LIBRARY_CALL(library->fabric_v1, card->device, &old);
    *fabric =
        (struct nvml_fabric_v3){.status = old.status, .clique = old.clique, .state = old.state};
    memcpy(fabric->cluster_uuid, old.cluster_uuid, sizeof fabric->cluster_uuid);
    return status;
}

static enum fabric_state judge_fabric(const struct nvml_fabric_v3 *fabric)
{
    uint32_t route = fabric->health_mask >> NVML_GPU_FABRIC_HEALTH_MASK_SHIFT_ROUTE_UNHEALTHY &
                     NVML_GPU_FABRIC_HEALTH_MASK_WIDTH_ROUTE_UNHEALTHY;
    bool unhealthy = fabric->health_summary
                         ? fabric->health_summary == NVML_GPU_FABRIC_HEALTH_SUMMARY_UNHEALTHY
                         : route == NVML_GPU_FABRIC_HEALTH_MASK_ROUTE_UNHEALTHY_TRUE;
    if (fabric->state == NVML_GPU_FABRIC_STATE_NOT_SUPPORTED)
        return FABRIC_NONE;
    if (fabric->state != NVML_GPU_FABRIC_STATE_COMPLETED)
        return FABRIC_STARTING;
    if (fabric->status == NVML_ERROR_NOT_SUPPORTED)
        return FABRIC_NONE;
    return fabric->status != NVML_SUCCESS || unhealthy ? FABRIC_FAILED : FABRIC_UP;
}

/* For cards before Hopper, which report no state. Fabric Manager trains their lanes to the switch,
 * and MIG mode switches those off. */
static enum fabric_state infer_fabric(struct card *card, const struct library *library,
                                      bool has_nvswitch)
{
    if (!has_nvswitch || card->facts.capability_major >= 9 || card->facts.mig_mode == MIG_ENABLED)
        return FABRIC_NONE;
    if (card->facts.fabric == FABRIC_STARTING)
        links_read_lanes(card, library);
    if (card->switch_lanes)
        return FABRIC_UP;
    return card->dead_lanes && !card->direct_lane_count ? FABRIC_STARTING : FABRIC_NONE;
}

void links_read_fabric(struct card *card, const struct library *library, bool has_nvswitch)
{
    static const uint8_t no_cluster[16];
    struct gpu *facts = &card->facts;
    struct nvml_fabric_v3 fabric = {0};
    int status =
        card->reports_fabric ? ask_for_fabric(card, library, &fabric) : NVML_ERROR_NOT_SUPPORTED;
    if (!card_answered(card, status) && !library_lacks(status))
        return;
    card->reports_fabric =
        status == NVML_SUCCESS && fabric.state != NVML_GPU_FABRIC_STATE_NOT_SUPPORTED;
    enum fabric_state state =
        card->reports_fabric ? judge_fabric(&fabric) : infer_fabric(card, library, has_nvswitch);
    if (state != facts->fabric && !card->redescribed) {
        /* Its lanes come and go with the fabric. */
        links_read_lanes(card, library);
        card->redescribed = true;
    }
    facts->fabric = state;
    if (fabric.state == NVML_GPU_FABRIC_STATE_COMPLETED && fabric.status == NVML_SUCCESS &&
        memcmp(fabric.cluster_uuid, no_cluster, sizeof no_cluster) != 0)
        snprintf(facts->fabric_clique, sizeof facts->fabric_clique, "%.36s.%u",
                 uuid_label(fabric.cluster_uuid).text, fabric.clique);
}

static enum pcie_path read_pcie_path(const struct card *a, const struct card *b,
                                     const struct library *library)
{
    unsigned level = 0;
    if (LIBRARY_CALL(library->common_ancestor, a->device, b->device, &level) != NVML_SUCCESS)
        return PCIE_UNKNOWN;
    switch (level) {
    case NVML_TOPOLOGY_INTERNAL:
        return PCIE_BOARD;
    case NVML_TOPOLOGY_SINGLE:
        return PCIE_SWITCH;
    case NVML_TOPOLOGY_MULTIPLE:
        return PCIE_SWITCHES;
    case NVML_TOPOLOGY_HOSTBRIDGE:
        return PCIE_HOST_BRIDGE;
    case NVML_TOPOLOGY_NODE:
        return PCIE_NUMA_NODE;
    case NVML_TOPOLOGY_SYSTEM:
        return PCIE_SYSTEM;
    default:
        return PCIE_UNKNOWN;
    }
}

static uint8_t direct_lanes(const struct card *from, const struct card *to)
{
    uint8_t count = 0;
    for (size_t i = 0; i < from->direct_lane_count; i++) {
        if (string_equal(from->direct_lanes[i], to->facts.pci_bus_id))
            count++;
    }
    return count;
}

/* A switch never names the cards behind it, and it may be partitioned between them. */
static uint8_t switched_lanes(const struct card *a, const struct card *b,
                              const struct library *library)
{
    uint8_t lanes = MIN(a->switch_lanes, b->switch_lanes);
    unsigned p2p = 0;
    if (lanes && LIBRARY_CALL(library->p2p_status, a->device, b->device, NVML_P2P_CAPS_INDEX_NVLINK,
                              &p2p) == NVML_SUCCESS)
        return p2p == NVML_P2P_STATUS_OK ? lanes : 0;
    return lanes;
}

struct link links_read_pair(const struct card *a, const struct card *b,
                            const struct library *library)
{
    uint8_t direct = MIN(direct_lanes(a, b), direct_lanes(b, a));
    return (struct link){
        .nvlinks = (uint8_t)(direct + switched_lanes(a, b, library)),
        .pcie = (uint8_t)read_pcie_path(a, b, library),
    };
}
