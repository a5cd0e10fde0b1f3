#include "base/alloc.h"
#include "base/text.h"
#include "inventory/label_text.h"
#include "inventory/labels.h"
#include "unit.h"

#define LONG_NAME "NVIDIA RTX PRO 6000 Blackwell Max-Q Workstation Edition"

static void test_cleaning(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"Orin (nvgpu)", "", "Orin-nvgpu"},
        {"  DGX   A100 (test) ", "", "DGX-A100-test"},
        {"Standard PC (i440FX + PIIX, 1996)", "", "Standard-PC-i440FX-PIIX-1996"},
        {"To Be Filled By O.E.M.", "", "To-Be-Filled-By-O.E.M"},
        {"-[7X06CTO1WW]-", "", "7X06CTO1WW"},
        {"caf\xc3\xa9=\n1", "", "caf1"},
        {"???", "", ""},
        {"???", "-MIG-1g.5gb", "MIG-1g.5gb"},
        {LONG_NAME, ".memory", "NVIDIA-RTX-PRO-6000-Blackwell-Max-Q-Workstation-Edition.memory"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        assert_string_equal(label_text_make(cases[i][0], cases[i][1]).text, cases[i][2]);
}

static void test_long_names_stay_apart(void **state)
{
    (void)state;
    struct label_text a = label_text_make(LONG_NAME " A", "-MIG-1g.24gb");
    struct label_text b = label_text_make(LONG_NAME " B", "-MIG-1g.24gb");
    assert_int_equal(strlen(a.text), LABEL_MAX_LENGTH);
    assert_string_equal(strstr(a.text, "-MIG"), "-MIG-1g.24gb");
    assert_string_not_equal(a.text, b.text);
}

static struct node *two_cards(const char *first, const char *second)
{
    struct node *node = node_new("box", 2);
    for (size_t i = 0; i < 2; i++) {
        STRING_COPY(node->gpus[i].name, i ? second : first);
        node->gpus[i].memory_mib = i ? 8114 : 8112;
        node->gpus[i].capability_major = 8;
        node->gpus[i].capability_minor = 6;
    }
    return node;
}

/* `wanted` holds key=value for a label that must be there, and a bare key for one that must not. */
static void expect(const struct node *node, enum mig_strategy strategy, const char *wanted)
{
    AUTO_STRINGS struct strings lines = {0};
    AUTO_STRINGS struct strings items = {0};
    labels_make(node, strategy, &lines);
    AUTO_FREE char *joined = strings_join(&lines, "\n");
    AUTO_FREE char *all = xasprintf("%s\n", joined);
    strings_split(&items, wanted, ' ');
    for (size_t i = 0; i < items.count; i++) {
        bool present = strchr(items.items[i], '=');
        AUTO_FREE char *line = xasprintf("/%s%c", items.items[i], present ? '\n' : '=');
        if ((strstr(all, line) != NULL) != present)
            fail_msg("%s, in:\n%s", items.items[i], all);
    }
}

static void test_one_model_has_its_least_memory(void **state)
{
    (void)state;
    struct node *node = two_cards("A", "A");
    expect(node, MIG_STRATEGY_NONE, "gpu.product=A gpu.memory=8112 A.count cuda.driver.major");
    node->gpus[1].memory_mib = UNKNOWN;
    expect(node, MIG_STRATEGY_NONE, "gpu.count=2 gpu.memory");
    node_free(node);
}

static void test_what_differs_is_mixed_or_absent(void **state)
{
    (void)state;
    struct node *node = two_cards("A", "B");
    expect(node, MIG_STRATEGY_NONE, "gpu.product=mixed gpu.family=ampere gpu.compute.minor=6");
    node->gpus[1].capability_minor = 9;
    expect(node, MIG_STRATEGY_NONE, "gpu.family=mixed gpu.compute.major=8 gpu.compute.minor");
    node->gpus[0].capability_major = 12;
    node->gpus[0].capability_minor = 9;
    expect(node, MIG_STRATEGY_NONE, "gpu.compute.major gpu.compute.minor");
    node->gpus[0].mig_mode = MIG_ENABLED;
    STRING_COPY(node->gpus[0].fabric_clique, "1.0");
    expect(node, MIG_STRATEGY_NONE, "gpu.replicas gpu.clique mig.capable=true");
    node_free(node);
}

static void test_names_that_clean_alike_share_a_key(void **state)
{
    (void)state;
    struct node *node = two_cards("A (1)", "A 1");
    expect(node, MIG_STRATEGY_NONE, "A-1.count=2 A-1.memory=8112");
    node_free(node);
}

static void split(struct gpu *gpu, const char *profile, int multiprocessors)
{
    gpu->mig_mode = MIG_ENABLED;
    struct mig_slice *slice = ARRAY_PUSH(gpu->slices, gpu->slice_count);
    STRING_COPY(slice->profile, profile);
    slice->multiprocessors = multiprocessors;
    slice->memory_mib = 9000 + multiprocessors;
}

static void test_slices_of_unlike_cards(void **state)
{
    (void)state;
    struct node *node = two_cards("A", "B");
    split(&node->gpus[0], "1g.10gb", 14);
    expect(node, MIG_STRATEGY_SINGLE, "gpu.product=mixed-MIG-INVALID gpu.count=0");
    split(&node->gpus[1], "1g.10gb", 16);
    expect(node, MIG_STRATEGY_SINGLE,
           "gpu.product=mixed-MIG-1g.10gb gpu.count=2 gpu.memory=9014 gpu.multiprocessors");
    split(&node->gpus[1], "1g.10gb+me", 16);
    expect(node, MIG_STRATEGY_MIXED,
           "mig-1g.10gb.count=2 mig-1g.10gb.me.count=1 mig-1g.10gb.me.product=B-MIG-1g.10gb.me");
    node_free(node);
}

static void test_failures_say_nothing_false(void **state)
{
    (void)state;
    struct node *node = two_cards("A", "B");
    node->gpus[0].health = HEALTH_DRAINED;
    node->gpus[1].health = HEALTH_LOST;
    expect(node, MIG_STRATEGY_NONE, "gpu.product=A gpu.count=1 gpu.failed=1 driver");
    node->driver_state = DRIVER_HUNG;
    expect(node, MIG_STRATEGY_NONE,
           "driver=hung version=" GPULOT_VERSION " gpu.count vgpu.present");
    node_free(node);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_cleaning),
        cmocka_unit_test(test_long_names_stay_apart),
        cmocka_unit_test(test_one_model_has_its_least_memory),
        cmocka_unit_test(test_what_differs_is_mixed_or_absent),
        cmocka_unit_test(test_names_that_clean_alike_share_a_key),
        cmocka_unit_test(test_slices_of_unlike_cards),
        cmocka_unit_test(test_failures_say_nothing_false),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
