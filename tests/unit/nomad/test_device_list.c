/* From readings, through the layout, to the groups and their attributes. */
#include <ctype.h>

#include "base/alloc.h"
#include "base/text.h"
#include "nomad/device_list.h"
#include "unit.h"

/* A card is its model's letter and a digit, such as A1, and has the UUID GPU-A1. After it, ! makes
 * it lost, ? lost and nameless, # inaccessible, ~ silent on MIG, and each small letter is a MIG
 * slice of that profile. */
static struct node *node_of(const char *description)
{
    AUTO_STRINGS struct strings cards = {0};
    if (*description)
        strings_split(&cards, description, ' ');
    struct node *node = node_new("box", cards.count);
    for (size_t i = 0; i < cards.count; i++) {
        const char *card = cards.items[i];
        struct gpu *gpu = &node->gpus[i];
        snprintf(gpu->uuid, sizeof gpu->uuid, "GPU-%.2s", card);
        gpu->name[0] = (char)(strchr(card, '?') ? '\0' : card[0]);
        gpu->health = strpbrk(card, "!?") ? HEALTH_LOST : HEALTH_HEALTHY;
        if (strchr(card, '#'))
            gpu->health = HEALTH_INACCESSIBLE;
        gpu->mig_mode = strchr(card, '~') ? MIG_UNSUPPORTED : MIG_DISABLED;
        for (const char *c = card + 2; islower((unsigned char)*c); c++) {
            struct mig_slice *slice = ARRAY_PUSH(gpu->slices, gpu->slice_count);
            snprintf(slice->uuid, sizeof slice->uuid, "MIG-%.2s%c", card, *c);
            slice->profile[0] = *c;
            gpu->mig_mode = MIG_ENABLED;
        }
    }
    return node;
}

static struct options *options_of(const char *description)
{
    AUTO_JSON json_t *values = json_object();
    AUTO_STRINGS struct strings pairs = {0};
    if (description)
        strings_split(&pairs, description, ' ');
    for (size_t i = 0; i < pairs.count; i++) {
        char *value = pairs.items[i], *key = strsep(&value, "=");
        assert_int_equal(options_assign(values, key, value, NULL), 0);
    }
    return options_from_json(values, NULL);
}

static int admit_all(const struct layout_entry *entry, void *context, struct error *err)
{
    (void)entry, (void)context, (void)err;
    return 0;
}

/* As "gpu/A: A1 A2!; ...", where ! marks an unhealthy device. */
static char *describe(const struct device_list *list)
{
    struct text text = {0};
    for (size_t i = 0; i < list->group_count; i++) {
        const struct group *group = &list->groups[i];
        text_separate(&text, "; ");
        text_addf(&text, "%s/%s:", group->type, group->name);
        for (size_t j = 0; j < group->device_count; j++)
            text_addf(&text, " %s%s", group->devices[j].id + strlen("GPU-"),
                      group->devices[j].verdict.health == HEALTH_HEALTHY ? "" : "!");
    }
    return text_take(&text);
}

static void restart(struct layout *layout)
{
    AUTO_JSON json_t *stored = layout_to_json(layout);
    layout_clear(layout);
    assert_int_equal(layout_from_json(stored, layout, NULL), 0);
}

static const struct {
    const char *name, *options, *readings[3], *list;
} histories[] = {
    {"one model", NULL, {"A1 A2"}, "gpu/A: A1 A2"},
    {"unlike cards", NULL, {"A1 A2 B3"}, "gpu/mixed: A1 A2 B3"},
    {"by model", "grouping=model", {"A1 B2 A3"}, "gpu/A: A1 A3; gpu/B: B2"},
    {"an ignored card makes no mix", "ignored_gpu_ids=GPU-B2", {"A1 B2"}, "gpu/A: A1"},
    {"the unlike card goes", NULL, {"A1 B2", "A1"}, "gpu/mixed: A1 B2!"},
    {"and returns at another index", NULL, {"A1 B2", "A1", "B2 A1"}, "gpu/mixed: A1 B2"},
    {"no cards at first", NULL, {"", "A1 B2"}, "gpu/mixed: A1 B2"},
    {"a sick card that is known", NULL, {"A1 B2!"}, "gpu/mixed: A1 B2!"},
    {"one that is not", NULL, {"A1 A2?"}, "gpu/A: A1"},
    {"nor one that is not for us", NULL, {"A1 B2#"}, "gpu/A: A1"},
    {"a sick card once it answers", NULL, {"A1 A2?", "A1 A2"}, "gpu/A: A1 A2"},
    {"a mixed pool takes any latecomer", NULL, {"A1 B2", "A1 B2 C3"}, "gpu/mixed: A1 B2 C3"},
    {"a model's does not", NULL, {"A1", "A1 B2 A3 B4"}, "gpu/A: A1 A3; gpu/B: B2 B4"},
    {"shares are apart", "shared_gpu_ids=GPU-B2", {"A1 B2"}, "gpu/A: A1; gpu-share/B: B2::0 B2::1"},
    {"and pooled among themselves",
     "shared_gpu_ids=GPU-A1,GPU-B2",
     {"A1 B2 A3", "A1 B2! A3"},
     "gpu-share/mixed: A1::0 A1::1 B2::0! B2::1!; gpu/A: A3"},
    {"slices go by profile",
     NULL,
     {"A1xy A2x A3"},
     "gpu/A MIG x: A1x A2x; gpu/A MIG y: A1y; gpu/A: A3"},
    {"a card is cut up", NULL, {"A1 A2", "A1x A2"}, "gpu/A: A2; gpu/A MIG x: A1x"},
    {"and then lost", NULL, {"A1", "A1x", "A1?"}, "gpu/A MIG x: A1x!"},
    {"or fails to tell of MIG", NULL, {"A1x", "A1~"}, "gpu/A MIG x: A1x!"},
    {"or made whole", NULL, {"A1 B2", "A1x B2", "A1 B2"}, "gpu/mixed: A1 B2"},
    {"or cut anew", NULL, {"A1x", "A1y"}, "gpu/A MIG y: A1y"},
    {"ignoring a card ignores its slices", "ignored_gpu_ids=GPU-A1", {"A1x"}, ""},
    {"a shared slice",
     "shared_gpu_ids=MIG-A1y",
     {"A1xy"},
     "gpu/A MIG x: A1x; gpu-share/A MIG y: A1y::0 A1y::1"},
};

static void test_groups_after_each_history(void **state)
{
    (void)state;
    for (size_t i = 0; i < ARRAY_LEN(histories); i++) {
        struct options *options = options_of(histories[i].options);
        AUTO(layout_clear) struct layout layout = {0};
        struct node *node = NULL;
        for (size_t j = 0; j < ARRAY_LEN(histories[i].readings) && histories[i].readings[j]; j++) {
            node_free(node);
            node = node_of(histories[i].readings[j]);
            layout_update(&layout, options, node);
            restart(&layout);
            assert_int_equal(layout_check(&layout, options, NULL), 0);
            assert_false(layout_update(&layout, options, node));
        }
        AUTO(device_list_clear)
        struct device_list list = device_list_make(&layout, options, node, admit_all, NULL);
        AUTO_FREE char *text = describe(&list);
        if (!string_equal(text, histories[i].list))
            fail_msg("%s: %s", histories[i].name, text);
        node_free(node);
        options_free(options);
    }
}

/* Every later release must read this. */
static const char version_1[] =
    "{\"version\": 1, \"grouping\": \"pooled\", \"members\": [{\"uuid\": \"GPU-a\", \"card_uuid\":"
    " \"GPU-a\", \"group\": \"mixed\", \"shares\": 2, \"model\": \"A\", \"pci_bus_id\": null,"
    " \"mig_profile\": null, \"memory_mib\": 8192, \"unified_memory\": false,"
    " \"capability_major\": 8, \"capability_minor\": 6}]}";

static void test_a_config_that_would_move_a_card_is_refused(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"shared_gpu_ids=GPU-a,GPU-new publish_id_lists=true", NULL},
        {"ignored_gpu_ids=GPU-a", NULL},
        {"enabled=true", "GPU-a is to be offered whole, but has been offered as 2 shares"},
        {"shared_gpu_ids=GPU-a shares_per_gpu=3", "as 3 shares, but has been offered as 2"},
        {"shared_gpu_ids=GPU-a grouping=model", "grouping is \"model\""},
    };
    AUTO_JSON json_t *stored = json_loads(version_1, 0, NULL);
    AUTO(layout_clear) struct layout layout = {0};
    assert_int_equal(layout_from_json(stored, &layout, NULL), 0);
    assert_string_equal(layout.entries[0].group, "mixed");
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct options *options = options_of(cases[i][0]);
        struct error err = {0};
        assert_int_equal(layout_check(&layout, options, &err), cases[i][1] ? -1 : 0);
        if (cases[i][1])
            assert_contains(err.text, cases[i][1]);
        options_free(options);
    }
}

static void test_a_stored_card_in_two_groups_is_refused(void **state)
{
    (void)state;
    AUTO_JSON json_t *stored = json_loads(version_1, 0, NULL);
    json_t *entries = json_object_get(stored, "members");
    json_array_append(entries, json_array_get(entries, 0));
    AUTO(layout_clear) struct layout layout = {0};
    struct error err = {0};
    assert_int_equal(layout_from_json(stored, &layout, &err), -1);
    assert_contains(err.text, "member 2");
}

/* The first group's attribute as JSON, or "null". */
static void assert_attribute(const struct node *node, const char *keys, const char *name,
                             const char *expected)
{
    struct options *options = options_of(keys);
    AUTO(layout_clear) struct layout layout = {0};
    layout_update(&layout, options, node);
    AUTO(device_list_clear)
    struct device_list list = device_list_make(&layout, options, node, admit_all, NULL);
    const json_t *value =
        json_object_get(json_object_get(list.groups[0].attributes, name), "value");
    AUTO_FREE char *text = json_compact(value);
    if (!string_equal(text, expected))
        fail_msg("%s is %s, not %s", name, text, expected);
    options_free(options);
}

static struct node *unlike_pair(void)
{
    struct node *node = node_of("A1 B2");
    struct gpu *big = &node->gpus[0], *small = &node->gpus[1];
    STRING_COPY(big->name, "NVIDIA A100-SXM4 (80GB)");
    big->memory_mib = 81559;
    small->memory_mib = 23028;
    big->capability_major = 10;
    big->capability_minor = 0;
    small->capability_major = 7;
    small->capability_minor = 5;
    big->meters.power_limit_mw = 400000;
    small->meters.power_limit_mw = 72500;
    big->meters.bar1_mib = 256;
    big->meters.persistence_on = small->meters.persistence_on = 0;
    big->meters.display_attached = 0;
    small->meters.display_attached = 1;
    return node;
}

static void test_attributes_are_true_of_every_entry(void **state)
{
    (void)state;
    struct node *node = unlike_pair();
    assert_attribute(node, NULL, "memory", "23028");
    assert_attribute(node, NULL, "compute_capability", "7.5");
    assert_attribute(node, NULL, "power", "72");
    assert_attribute(node, NULL, "persistence_mode", "\"0\"");
    assert_attribute(node, NULL, "display_state", "null");
    assert_attribute(node, NULL, "bar1", "null");
    assert_attribute(node, "shared_gpu_ids=GPU-A1 shares_per_gpu=4", "memory", "20389");
    node->gpus[1].memory_mib = UNKNOWN;
    assert_attribute(node, NULL, "memory", "null");
    node_free(node);
}

static void test_id_lists_go_by_model_and_by_sold_size(void **state)
{
    (void)state;
    struct node *node = unlike_pair();
    const char *on = "publish_id_lists=true";
    assert_attribute(node, NULL, "ids_memory_24gib", "null");
    assert_attribute(node, on, "ids_model_nvidia_a100_sxm4_80gb", "\"GPU-A1\"");
    assert_attribute(node, on, "ids_memory_24gib", "\"GPU-A1,GPU-B2\"");
    assert_attribute(node, on, "ids_memory_32gib", "\"GPU-A1\"");
    assert_attribute(node, on, "ids_memory_80gib", "\"GPU-A1\"");
    assert_attribute(node, on, "ids_memory_94gib", "null");
    const char *shared = "publish_id_lists=true shared_gpu_ids=GPU-A1,GPU-B2";
    assert_attribute(node, shared, "ids_memory_40gib", "\"GPU-A1::0,GPU-A1::1\"");
    assert_attribute(node, shared, "ids_memory_48gib", "null");
    node_free(node);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_groups_after_each_history),
        cmocka_unit_test(test_a_config_that_would_move_a_card_is_refused),
        cmocka_unit_test(test_a_stored_card_in_two_groups_is_refused),
        cmocka_unit_test(test_attributes_are_true_of_every_entry),
        cmocka_unit_test(test_id_lists_go_by_model_and_by_sold_size),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
