/* PCIe paths, NVLink lanes and the fabric. */
#include "nvml/notation.h"
#include "sim/nvml/visit.h"

/* Visits `b`, and copies what is needed of `a`, since a hang of `b` can outlast an edit. Only the
 * copy's numbers may be used, not its lists. */
static struct visit visit_pair(const char *call, struct nvml_device *a, struct nvml_device *b,
                               bool arguments_valid, struct sim_card *first)
{
    struct visit visit = visit_card(call, a, b && a != b && arguments_valid);
    if (visit.status == NVML_SUCCESS) {
        *first = *visit.card;
        visit_move(&visit, b);
    }
    return visit;
}

int nvmlDeviceGetTopologyCommonAncestor(struct nvml_device *a, struct nvml_device *b,
                                        unsigned *level)
{
    struct sim_card first = {0};
    AUTO_VISIT struct visit visit = visit_pair(__func__, a, b, level, &first);
    if (visit.status)
        return visit.status;
    if (first.pcie_switch != UNKNOWN && first.pcie_switch == visit.card->pcie_switch)
        return answer_number(NVML_TOPOLOGY_SINGLE, level);
    if (first.numa_node == UNKNOWN || visit.card->numa_node == UNKNOWN)
        return NVML_ERROR_NOT_SUPPORTED;
    bool near = first.numa_node == visit.card->numa_node;
    return answer_number(near ? NVML_TOPOLOGY_NODE : NVML_TOPOLOGY_SYSTEM, level);
}

/* A card in MIG mode has its links switched off. */
static size_t live_lane_count(const struct sim_card *card)
{
    return card->mig == SIM_MIG_ON ? 0 : card->lane_count;
}

/* Fabric Manager trains the lanes to a switch. */
static bool lanes_are_trained(const struct sim_card *card)
{
    return card->fabric.state != NVML_GPU_FABRIC_STATE_NOT_STARTED &&
           card->fabric.state != NVML_GPU_FABRIC_STATE_IN_PROGRESS;
}

static bool has_lane_to(const struct sim_card *card, ptrdiff_t peer)
{
    for (size_t i = 0; lanes_are_trained(card) && i < live_lane_count(card); i++) {
        if (card->lanes[i] == peer)
            return true;
    }
    return false;
}

int nvmlDeviceGetP2PStatus(struct nvml_device *a, struct nvml_device *b, unsigned capability,
                           unsigned *p2p_status)
{
    struct sim_card first = {0};
    AUTO_VISIT struct visit visit = visit_pair(__func__, a, b, p2p_status, &first);
    if (visit.status)
        return visit.status;
    bool direct = has_lane_to(&first, visit.card - visit.machine->cards);
    bool switched = has_lane_to(&first, LANE_TO_SWITCH) && has_lane_to(visit.card, LANE_TO_SWITCH);
    bool linked = switched || (direct && live_lane_count(visit.card));
    if (!linked && capability != NVML_P2P_CAPS_INDEX_NVLINK)
        return NVML_ERROR_NOT_SUPPORTED; /* the file does not say what PCIe allows */
    return answer_number(linked ? NVML_P2P_STATUS_OK : NVML_P2P_STATUS_NOT_SUPPORTED, p2p_status);
}

static struct visit visit_lane(const char *call, struct nvml_device *device, unsigned link,
                               bool arguments_valid)
{
    struct visit visit = visit_card(call, device, arguments_valid && link < NVML_MOST_LINKS);
    if (visit.status == NVML_SUCCESS && link >= live_lane_count(visit.card))
        visit.status = NVML_ERROR_NOT_SUPPORTED;
    return visit;
}

int nvmlDeviceGetNvLinkState(struct nvml_device *device, unsigned link, unsigned *active)
{
    AUTO_VISIT struct visit visit = visit_lane(__func__, device, link, active);
    return visit.status ? visit.status : answer_number(lanes_are_trained(visit.card), active);
}

int nvmlDeviceGetNvLinkRemoteDeviceType(struct nvml_device *device, unsigned link, unsigned *type)
{
    AUTO_VISIT struct visit visit = visit_lane(__func__, device, link, type);
    if (visit.status)
        return visit.status;
    *type = visit.card->lanes[link] == LANE_TO_SWITCH ? NVML_NVLINK_DEVICE_TYPE_SWITCH
                                                      : NVML_NVLINK_DEVICE_TYPE_GPU;
    return NVML_SUCCESS;
}

static int get_far_end(const char *call, struct nvml_device *device, unsigned link,
                       struct nvml_pci *pci, size_t size)
{
    AUTO_VISIT struct visit visit = visit_lane(call, device, link, pci);
    if (visit.status)
        return visit.status;
    int peer = visit.card->lanes[link];
    struct nvml_pci hidden;
    bus_id_parse(NVML_HIDDEN_SWITCH_BUS_ID, &hidden);
    return answer_pci(peer == LANE_TO_SWITCH ? &hidden : &visit.machine->cards[peer].pci, pci,
                      size);
}

int nvmlDeviceGetNvLinkRemotePciInfo(struct nvml_device *device, unsigned link,
                                     struct nvml_pci *pci)
{
    return get_far_end(__func__, device, link, pci, OLD_PCI_BYTES);
}

int nvmlDeviceGetNvLinkRemotePciInfo_v2(struct nvml_device *device, unsigned link,
                                        struct nvml_pci *pci)
{
    return get_far_end(__func__, device, link, pci, sizeof *pci);
}

/* Cards before Hopper do not report on their fabric. */
static struct visit visit_fabric(const char *call, struct nvml_device *device, bool arguments_valid)
{
    struct visit visit = visit_card(call, device, arguments_valid);
    if (visit.status == NVML_SUCCESS && visit.card->capability != UNKNOWN &&
        visit.card->capability < 9000)
        visit.status = NVML_ERROR_NOT_SUPPORTED;
    return visit;
}

int nvmlDeviceGetGpuFabricInfo(struct nvml_device *device, struct nvml_fabric *fabric)
{
    AUTO_VISIT struct visit visit = visit_fabric(__func__, device, fabric);
    if (visit.status == NVML_SUCCESS)
        *fabric = visit.card->fabric;
    return visit.status;
}

int nvmlDeviceGetGpuFabricInfoV(struct nvml_device *device, struct nvml_fabric_v3 *fabric)
{
    AUTO_VISIT struct visit visit = visit_fabric(__func__, device, fabric);
    if (visit.status)
        return visit.status;
    /* Version 3 came with driver 580. */
    const char *driver = visit.machine->driver_version;
    bool is_v2 = fabric->version == NVML_VERSION_OF(struct nvml_fabric_v2, 2);
    if (!is_v2 && (fabric->version != NVML_VERSION_OF(struct nvml_fabric_v3, 3) ||
                   (*driver && strverscmp(driver, "580") < 0)))
        return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    const struct nvml_fabric *known = &visit.card->fabric;
    struct nvml_fabric_v3 answer = {fabric->version, .status = known->status,
                                    .clique = known->clique, .state = known->state,
                                    .health_summary = visit.card->fabric_health};
    if (answer.health_summary == NVML_GPU_FABRIC_HEALTH_SUMMARY_UNHEALTHY)
        answer.health_mask = NVML_GPU_FABRIC_HEALTH_MASK_ROUTE_UNHEALTHY_TRUE
                             << NVML_GPU_FABRIC_HEALTH_MASK_SHIFT_ROUTE_UNHEALTHY;
    memcpy(answer.cluster_uuid, known->cluster_uuid, sizeof answer.cluster_uuid);
    memcpy(fabric, &answer, is_v2 ? sizeof(struct nvml_fabric_v2) : sizeof answer);
    return NVML_SUCCESS;
}
