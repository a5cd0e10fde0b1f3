#include "base/text.h"
#include "health/health.h"
#include "unit.h"

static const struct {
    const char *name, *uuid;
    enum driver_state driver;
    struct gpu gpu;
    enum card_use use;
    enum health health;
    const char *reason;
} cases[] = {
    {"nothing known against it", "GPU-a", .reason = ""},
    {"its neighbour is lost", "GPU-b", .gpu.health = HEALTH_LOST, .reason = ""},
    {"lost", "GPU-a", .gpu = {.health = HEALTH_LOST, .health_reason = "off the bus"},
     .health = HEALTH_LOST, .reason = "lost: off the bus"},
    {"unhealthy", "GPU-a", .gpu = {.health = HEALTH_UNHEALTHY, .health_reason = "it hangs"},
     .health = HEALTH_UNHEALTHY, .reason = "it hangs"},
    {"sick for no stated reason", "GPU-a", .gpu.health = HEALTH_INACCESSIBLE,
     .health = HEALTH_INACCESSIBLE, .reason = "inaccessible"},
    {"gone from the list", "GPU-c", .health = HEALTH_LOST,
     .reason = "lost: the driver does not list it"},
    {"unlisted under a bad driver is not lost", "GPU-c", DRIVER_MISMATCHED,
     .health = HEALTH_UNHEALTHY, .reason = "driver mismatched: reboot"},
    {"prohibited", "GPU-a", .gpu.compute_mode = COMPUTE_MODE_PROHIBITED, .health = HEALTH_UNHEALTHY,
     .reason = "its compute mode is prohibited"},
    {"exclusive, alone", "GPU-a", .gpu.compute_mode = COMPUTE_MODE_EXCLUSIVE_PROCESS, .reason = ""},
    {"exclusive, shared", "GPU-a", .gpu.compute_mode = COMPUTE_MODE_EXCLUSIVE_THREAD,
     .use = CARD_USE_SHARED, .health = HEALTH_UNHEALTHY,
     .reason = "it cannot be shared: its compute mode is exclusive_thread"},
    {"a slice", "MIG-a", .gpu.mig_mode = MIG_ENABLED, .reason = ""},
    {"a slice's card", "GPU-a", .gpu.mig_mode = MIG_ENABLED, .health = HEALTH_UNHEALTHY,
     .reason = "MIG is on, so only its slices can be used"},
    {"a lost card's slice", "MIG-a", .gpu = {.mig_mode = MIG_ENABLED, .health = HEALTH_LOST},
     .health = HEALTH_LOST, .reason = "lost"},
};

static void test_verdicts(void **state)
{
    (void)state;
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct mig_slice slice = {.uuid = "MIG-a"};
        struct gpu gpus[] = {cases[i].gpu, {.uuid = "GPU-b"}};
        STRING_COPY(gpus[0].uuid, "GPU-a");
        gpus[0].slices = &slice;
        gpus[0].slice_count = gpus[0].mig_mode == MIG_ENABLED;
        struct node node = {.driver_state = cases[i].driver,
                            .driver_problem = "reboot",
                            .gpus = gpus,
                            .gpu_count = ARRAY_LEN(gpus)};
        struct verdict verdict = health_judge(&node, cases[i].uuid, cases[i].use);
        if (verdict.health != cases[i].health || !string_equal(verdict.reason, cases[i].reason))
            fail_msg("%s: %s (%s)", cases[i].name, health_name(verdict.health), verdict.reason);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_verdicts)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
