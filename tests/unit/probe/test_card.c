/* Drivers that the simulator does not imitate: old ones, buggy ones, and ones that withhold. */

#include "base/alloc.h"
#include "base/text.h"
#include "probe/links.h"
#include "probe/processes.h"
#include "unit.h"

struct nvml_device {
    const char *uuid;
};

static struct nvml_device the_card = {"GPU-a"}, the_slice = {"MIG-a"};
static int memory_status;

static int get_handle(unsigned index, struct nvml_device **device)
{
    (void)index;
    *device = &the_card;
    return NVML_SUCCESS;
}

static int get_uuid(struct nvml_device *device, char *uuid, unsigned size)
{
    string_copy(uuid, size, device->uuid);
    return NVML_SUCCESS;
}

static int get_old_memory(struct nvml_device *device, struct nvml_memory *memory)
{
    *memory = (struct nvml_memory){.total_bytes = 42505273344, .used_bytes = 3 << 20};
    return device == &the_card ? memory_status : NVML_SUCCESS;
}

static struct gpu read_with(struct library library)
{
    library.handle = get_handle;
    library.uuid = get_uuid;
    struct card card = {0};
    struct gpu gpu;
    gpu_init(&gpu);
    gpu.index = 0;
    card_read(&card, &library, &(struct card_scan){PROCESSES_CURRENT, .driver_version = ""}, &gpu);
    free(card.listing.processes);
    return gpu;
}

static void test_only_the_required_calls(void **state)
{
    (void)state;
    struct gpu gpu = read_with((struct library){0});
    assert_string_equal(gpu.uuid, "GPU-a");
    assert_int_equal(gpu.health, HEALTH_HEALTHY);
    assert_int_equal(gpu.memory_mib, UNKNOWN);
    assert_int_equal(gpu.minor, UNKNOWN);
    assert_int_equal(gpu.compute_mode, COMPUTE_MODE_UNKNOWN);
}

static void test_statuses_of_the_memory_call(void **state)
{
    (void)state;
    static const struct {
        int status;
        enum health health;
        int64_t memory_mib;
    } cases[] = {
        {NVML_SUCCESS, HEALTH_HEALTHY, 40536},
        {NVML_ERROR_NOT_SUPPORTED, HEALTH_HEALTHY, UNKNOWN},
        {NVML_ERROR_NO_PERMISSION, HEALTH_INACCESSIBLE, UNKNOWN},
        {NVML_ERROR_GPU_IS_LOST, HEALTH_LOST, UNKNOWN},
        {NVML_ERROR_RESET_REQUIRED, HEALTH_UNHEALTHY, UNKNOWN},
        {NVML_ERROR_UNKNOWN, HEALTH_UNHEALTHY, UNKNOWN},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        memory_status = cases[i].status;
        struct gpu gpu = read_with((struct library){.memory_v1 = get_old_memory});
        if (gpu.health != cases[i].health || gpu.memory_mib != cases[i].memory_mib ||
            gpu.unified_memory)
            fail_msg("status %d: %s", cases[i].status, health_name(gpu.health));
    }
}

static int list_forty_old(struct nvml_device *device, unsigned *count,
                          struct nvml_process_v1 *processes)
{
    (void)device;
    unsigned room = *count;
    *count = 40;
    for (unsigned i = 0; i < MIN(room, *count); i++)
        processes[i] = (struct nvml_process_v1){100 + i, i ? i << 20 : NVML_UNKNOWN_BYTES};
    return room < *count ? NVML_ERROR_INSUFFICIENT_SIZE : NVML_SUCCESS;
}

static void test_long_lists_of_the_old_form(void **state)
{
    (void)state;
    struct gpu gpu = read_with((struct library){.compute_processes.read_v1 = list_forty_old,
                                                .graphics_processes.read_v1 = list_forty_old});
    assert_int_equal(gpu.process_count, 40);
    assert_int_equal(gpu.processes[0].memory_mib, UNKNOWN);
    assert_int_equal(gpu.processes[39].pid, 139);
    assert_int_equal(gpu.processes[39].memory_mib, 39);
    assert_true(gpu.processes[39].computes && gpu.processes[39].draws);
    free(gpu.processes);
}

static int get_mig_mode(struct nvml_device *device, unsigned *current, unsigned *pending)
{
    (void)device;
    *current = NVML_DEVICE_MIG_ENABLE;
    *pending = NVML_DEVICE_MIG_DISABLE;
    return NVML_SUCCESS;
}

static int get_seven(struct nvml_device *device, unsigned *number)
{
    (void)device;
    *number = 7;
    return NVML_SUCCESS;
}

static int get_slice(struct nvml_device *device, unsigned index, struct nvml_device **slice)
{
    (void)device;
    *slice = &the_slice;
    return index == 2 ? NVML_SUCCESS : NVML_ERROR_NOT_FOUND;
}

static int get_attributes(struct nvml_device *device, struct nvml_attributes *attributes)
{
    (void)device;
    *attributes =
        (struct nvml_attributes){.gpu_slices = 1, .compute_slices = 1, .memory_mib = 9984};
    return NVML_SUCCESS;
}

static int list_on_slices(struct nvml_device *device, unsigned *count,
                          struct nvml_process *processes)
{
    *count = 1;
    *processes = (struct nvml_process){55, 1 << 30, NVML_NO_INSTANCE, NVML_NO_INSTANCE};
    return device == &the_slice ? NVML_SUCCESS : NVML_ERROR_NO_PERMISSION;
}

static void test_mig_as_an_ordinary_user_sees_it(void **state)
{
    (void)state;
    memory_status = NVML_ERROR_NO_PERMISSION;
    struct gpu gpu = read_with((struct library){
        .memory_v1 = get_old_memory,
        .mig_mode = get_mig_mode,
        .slice_slots = get_seven,
        .slice_handle = get_slice,
        .gpu_instance = get_seven,
        .attributes = get_attributes,
        .compute_processes.read_v3 = list_on_slices,
    });
    assert_int_equal(gpu.health, HEALTH_HEALTHY);
    assert_int_equal(gpu.slice_count, 1);
    assert_int_equal(gpu.slices[0].index, 2);
    assert_string_equal(gpu.slices[0].profile, "1g.10gb");
    assert_int_equal(gpu.process_count, 1);
    assert_int_equal(gpu.processes[0].gpu_instance, 7);
    free(gpu.slices);
    free(gpu.processes);
}

static int get_default_mode(struct nvml_device *device, unsigned *mode)
{
    (void)device;
    *mode = NVML_COMPUTEMODE_DEFAULT;
    return NVML_SUCCESS;
}

static int ignore_mode(struct nvml_device *device, unsigned mode)
{
    (void)device, (void)mode;
    return NVML_SUCCESS;
}

static void test_a_mode_that_does_not_stick(void **state)
{
    (void)state;
    struct library library = {.mode = get_default_mode, .set_mode = ignore_mode};
    struct card card = {.device = &the_card};
    struct error err = {0};
    assert_int_equal(card_set_mode(&card, &library, COMPUTE_MODE_EXCLUSIVE_PROCESS, &err), -1);
    assert_contains(err.text, "reads back as default");
}

static int refuse_p2p(struct nvml_device *a, struct nvml_device *b, unsigned capability,
                      unsigned *p2p_status)
{
    (void)a, (void)b, (void)capability;
    *p2p_status = NVML_P2P_STATUS_NOT_SUPPORTED;
    return NVML_SUCCESS;
}

static void test_a_partitioned_switch_is_no_link(void **state)
{
    (void)state;
    struct card a = {.switch_lanes = 18}, b = {.switch_lanes = 17};
    assert_int_equal(links_read_pair(&a, &b, &(struct library){0}).nvlinks, 17);
    assert_int_equal(links_read_pair(&a, &b, &(struct library){.p2p_status = refuse_p2p}).nvlinks,
                     0);
}

static void test_program_names(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"python", "python"},
        {"python data/train.py", "python"},
        {"/usr/bin/python3 /home/u/train.py", "python3"},
        {"/usr/lib/xorg/Xorg vt2 -auth /run/x", "Xorg"},
        {"/opt/My App/render --out=/tmp/a", "render"},
        {"C:\\Program Files\\Blender\\blender.exe", "blender.exe"},
        {"VLLM::EngineCore", "VLLM::EngineCore"},
        {"./miner ", "miner"},
        {"", ""},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        char name[64];
        program_name_copy(name, sizeof name, cases[i][0]);
        assert_string_equal(name, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_only_the_required_calls),
        cmocka_unit_test(test_statuses_of_the_memory_call),
        cmocka_unit_test(test_long_lists_of_the_old_form),
        cmocka_unit_test(test_mig_as_an_ordinary_user_sees_it),
        cmocka_unit_test(test_a_mode_that_does_not_stick),
        cmocka_unit_test(test_a_partitioned_switch_is_no_link),
        cmocka_unit_test(test_program_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
