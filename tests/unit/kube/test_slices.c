#include "unit.h"

#include "kube/dra/slices.h"

static void test_a_unit_that_the_last_scan_lacks_is_not_published(void **state)
{
    (void)state;
    struct node *node = node_new("box", 1);
    STRING_COPY(node->gpus[0].uuid, "GPU-a");
    struct kube_unit units[] = {
        {.uuid = "MIG-gone", .use = KUBE_USE_DRA, .copies = 1, .dra_name = "gpu-0-mig"},
        {.uuid = "GPU-a", .use = KUBE_USE_DRA, .copies = 1, .dra_name = "gpu-0"},
    };
    struct kube_device_list list = {.units = units, .count = ARRAY_LEN(units)};
    AUTO_JSON json_t *slices = kube_dra_slices(node, &list, NULL, (struct kube_dra_features){0});
    const json_t *devices = json_array_get(slices, 0);
    assert_int_equal(json_array_size(devices), 1);
    assert_string_equal(json_get_string(json_array_get(devices, 0), "name", ""), "gpu-0");
    node_free(node);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_unit_that_the_last_scan_lacks_is_not_published),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
