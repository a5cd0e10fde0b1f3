#include "kube/share/topology.h"

#define TOPOLOGY_VERSION 1

char *kube_topology_text(const struct node *node)
{
    if (!node->links || node->gpu_count < 2)
        return NULL;
    AUTO_JSON json_t *value = json_pack("{si s[] s[] s[] s[]}", "version", TOPOLOGY_VERSION,
                                        "uuids", "numa", "nvlinks", "pcie");
    for (size_t a = 0; a < node->gpu_count; a++) {
        json_t *nvlinks = json_array(), *pcie = json_array();
        for (size_t b = 0; b < a; b++) {
            json_array_append_new(nvlinks, json_integer(node_link(node, a, b).nvlinks));
            json_array_append_new(pcie, json_integer(node_link(node, a, b).pcie));
        }
        json_array_append_new(json_object_get(value, "uuids"), json_from_bytes(node->gpus[a].uuid));
        json_array_append_new(json_object_get(value, "numa"), json_known(node->gpus[a].numa_node));
        json_array_append_new(json_object_get(value, "nvlinks"), nvlinks);
        json_array_append_new(json_object_get(value, "pcie"), pcie);
    }
    return json_compact(value);
}

static uint8_t read_cell(const json_t *value, const char *table, size_t row, size_t column, int max)
{
    json_int_t cell = json_integer_value(
        json_array_get(json_array_get(json_object_get(value, table), row), column));
    return cell < 0 || cell > max ? 0 : (uint8_t)cell;
}

void kube_topology_apply(struct node *node, const char *text)
{
    AUTO_JSON json_t *value = json_loads(text, 0, NULL);
    const json_t *uuids = json_object_get(value, "uuids");
    if (json_get_integer(value, "version", 0) != TOPOLOGY_VERSION ||
        json_array_size(uuids) > NODE_MAX_GPUS)
        return;
    const struct gpu *cards[NODE_MAX_GPUS];
    for (size_t a = 0; a < json_array_size(uuids); a++) {
        const char *uuid = json_string_value(json_array_get(uuids, a));
        cards[a] = uuid ? node_find(node, uuid, NULL) : NULL;
        if (!cards[a])
            continue;
        size_t place = (size_t)(cards[a] - node->gpus);
        const json_t *numa = json_array_get(json_object_get(value, "numa"), a);
        if (json_is_integer(numa) && json_integer_value(numa) >= 0)
            node->gpus[place].numa_node = (int)MIN(json_integer_value(numa), INT16_MAX);
        for (size_t b = 0; b < a; b++) {
            struct link link = {read_cell(value, "nvlinks", a, b, UINT8_MAX),
                                read_cell(value, "pcie", a, b, PCIE_BOARD)};
            if (cards[b] && cards[b] != cards[a])
                node_set_link(node, place, (size_t)(cards[b] - node->gpus), link);
        }
    }
}
