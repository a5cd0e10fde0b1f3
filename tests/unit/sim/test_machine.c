#include "sandbox.h"
#include "sim/inference.h"

#define CARD(more) "{'gpus': [{'uuid': 'GPU-a', 'name': 'A'" more "}]}"
#define XML(card) "<nvidia_smi_log>\n<gpu>\n<uuid>GPU-a</uuid>\n" card "</gpu>\n</nvidia_smi_log>"

static struct machine *try_parse(const char *text, struct error *err)
{
    AUTO_FREE char *contents = requoted(text);
    return machine_parse(&(struct text){.data = contents, .length = strlen(contents)}, err);
}

static struct machine *parse(const char *text)
{
    struct error err = {0};
    struct machine *machine = try_parse(text, &err);
    assert_string_equal(err.text, "");
    return machine;
}

static const struct {
    const char *text, *error;
} faults[] = {
    {"", "line 1: the file is empty"},
    {"==== NVSMI LOG ====\nTimestamp : now\n", "`nvidia-smi -q -x` prints, but found '==== NVSMI"},
    {"$ cat m\n{\n'gpus': [,]}", "line 3: unexpected token"},
    {"{gpus: []}", "line 1: string or '}' expected"},
    {"{'gpus': []},\n'cpus': 4}", "line 1: ',' after the end"},
    {"{'gpus': [],\n'gpus': []}", "line 2: duplicate object key"},
    {"{}", "\"gpus\" is missing"},
    {"{'gpus': 2}", "gpus: expected a list, but found 2"},
    {"{'gpus': [], 'ram': 1}", "unknown key \"ram\"; the keys are driver_version,"},
    {"{'gpus': [], 'driver_version': 595.80}", "driver_version: expected a string"},
    {"{'gpus': [], 'fault': 'lost'}", "fault: expected no_driver, mismatch or hang"},
    {"{'gpus': [{'name': 'A'}]}", "card 0: \"uuid\" is missing"},
    {"{'gpus': [{'uuid': 'a,b', 'name': 'A'}]}", "card 0: uuid: 'a,b'"},
    {CARD(", 'memory': 1"), "card 0: unknown key \"memory\""},
    {CARD(", 'memory_mib': '24G'"), "card 0: memory_mib: expected a whole number"},
    {CARD(", 'memory_mib': 42505273344"), "from 0 to 1073741824, but found 42505273344"},
    {CARD(", 'memory_mib': 1.5"), "but found 1.5"},
    {CARD(", 'minor': -1"), "card 0: minor: expected"},
    {CARD(", 'pci_bus_id': 'slot 3'"), "pci_bus_id: expected a bus id"},
    {CARD(", 'compute_capability': 'sm_86'"), "compute_capability: expected a version"},
    {CARD(", 'compute_mode': 'shared'"), "compute_mode: expected default,"},
    {CARD(", 'nvlink': [0]"), "card 0: nvlink: 0 is not the index of another card"},
    {CARD(", 'nvlink': [1]"), "card 0: nvlink: 1 is not the index of another card"},
    {CARD(", 'processes': [{'name': 'x'}]"), "card 0: processes: process 0: \"pid\" is missing"},
    {CARD(", 'mig': ['1g.10gb', 'half']"), "card 0: mig: slice 1: 'half' is not a profile"},
    {CARD(", 'mig': [{'profile': '1g.5gb', 'uuid': 'x'}, {'profile': '1g.5gb', 'uuid': 'x'}]"),
     "MIG slices 0 and 1 have the same"},
    {"<?xml version='1.0'?>\n<html/>", "line 2: <html>: this is not the XML of"},
    {"$ x\n<nvidia_smi_log>\n<gpu>\n</gp>", "line 4: mismatched tag"},
    {"<nvidia_smi_log>\n<gpu>\n<uuid>GP", "line 3: the file ends before </nvidia_smi_log>"},
    {"<nvidia_smi_log>\n<gpu/></nvidia_smi_log>", "line 2: <gpu>: card 0 has no <uuid>"},
    {XML("<fb_memory_usage><total>24 GiB</total></fb_memory_usage>"),
     "line 4: <total>: expected a whole number of MiB, but found '24 GiB'"},
    {XML("<minor_number>99999999999999999999</minor_number>"), "line 4: <minor_number>: 9999"},
};

static void test_faults_are_named(void **state)
{
    (void)state;
    for (size_t i = 0; i < ARRAY_LEN(faults); i++) {
        struct error err = {0};
        if (try_parse(faults[i].text, &err) || !strstr(err.text, faults[i].error))
            fail_msg("%s: \"%s\" lacks \"%s\"", faults[i].text, err.text, faults[i].error);
    }
}

static void test_card_limit(void **state)
{
    (void)state;
    AUTO_TEXT struct text text = {0};
    for (int i = 0; i <= MACHINE_MAX_CARDS; i++)
        text_addf(&text, "%s{'uuid': 'GPU-%d', 'name': 'A'}", i ? "," : "{'gpus': [", i);
    text_add(&text, "]}");
    struct error err = {0};
    assert_null(try_parse(text_get(&text), &err));
    assert_contains(err.text, "more than the limit of 64 cards");
}

static void test_what_is_left_out_is_unknown(void **state)
{
    (void)state;
    struct machine *machine = parse("{'gpus': [{'uuid': 'GPU-a', 'name': 'A'},"
                                    "          {'uuid': 'GPU-b', 'name': 'B', 'minor': 0}]}");
    assert_int_equal(machine->cpus, UNKNOWN);
    assert_int_equal(machine->cards[0].memory_mib, UNKNOWN);
    assert_int_equal(machine->cards[0].capability, UNKNOWN);
    assert_int_equal(machine->cards[0].minor, UNKNOWN); /* 0 would collide with its neighbour's */
    assert_string_equal(machine->cards[1].pci.bus_id, "00000000:02:00.0");
    machine_free(machine);
}

static void test_forms_of_mig(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        enum sim_mig mig;
        size_t slices;
    } cases[] = {
        {CARD(""), SIM_MIG_UNSUPPORTED, 0},
        {CARD(", 'compute_capability': 8.0"), SIM_MIG_OFF, 0},
        {CARD(", 'compute_capability': '8.6'"), SIM_MIG_UNSUPPORTED, 0},
        {CARD(", 'mig': null, 'compute_capability': '9.0'"), SIM_MIG_UNSUPPORTED, 0},
        {CARD(", 'mig': false"), SIM_MIG_OFF, 0},
        {CARD(", 'mig': true"), SIM_MIG_ON, 0},
        {CARD(", 'mig': []"), SIM_MIG_ON, 0},
        {CARD(", 'mig': ['1g.10gb', {'profile': '3g.40gb', 'gi': 2}]"), SIM_MIG_ON, 2},
        {CARD(", 'mig': {'enabled': true, 'devices': ['1g.10gb+me']}"), SIM_MIG_ON, 1},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct machine *machine = parse(cases[i].text);
        if (machine->cards[0].mig != cases[i].mig ||
            machine->cards[0].slice_count != cases[i].slices)
            fail_msg("%s", cases[i].text);
        machine_free(machine);
    }
}

static void test_compute_instances_share_a_gpu_instance(void **state)
{
    (void)state;
    struct machine *machine =
        parse(CARD(", 'mig': ['1c.3g.40gb', '2c.3g.40gb', '1c.3g.40gb', '1g.10gb']"));
    static const int64_t ids[][2] = {{1, 0}, {1, 1}, {2, 0}, {3, 0}};
    for (size_t i = 0; i < ARRAY_LEN(ids); i++) {
        assert_int_equal(machine->cards[0].slices[i].gpu_instance, ids[i][0]);
        assert_int_equal(machine->cards[0].slices[i].compute_instance, ids[i][1]);
    }
    machine_free(machine);
}

#define SLICE(index, instance, part, multiprocessors, copy_engines, mib)                    \
    "<mig_device><index>" #index "</index><gpu_instance_id>" #instance "</gpu_instance_id>" \
    "<compute_instance_id>" #part "</compute_instance_id><device_attributes><shared>"       \
    "<multiprocessor_count>" #multiprocessors "</multiprocessor_count>"                     \
    "<copy_engine_count>" #copy_engines "</copy_engine_count></shared></device_attributes>" \
    "<fb_memory_usage><total>" #mib " MiB</total></fb_memory_usage></mig_device>"

static void test_profiles_are_inferred_from_xml(void **state)
{
    (void)state;
    static const char *const slices[] = {
        SLICE(0, 2, 0, 16, 3, 71424),
        SLICE(1, 2, 1, 32, 3, 71424),
        SLICE(2, 3, 0, 32, 2, 33280),
        SLICE(3, 9, 0, 16, 1, 16384),
    };
    static const char *const profiles[] = {"1c.3g.71gb", "2c.3g.71gb", "2g.35gb", "1g.18gb"};
    AUTO_FREE char *text = xasprintf(XML("<mig_devices>%s%s%s%s</mig_devices><fb_memory_usage>"
                                         "<total>143771 MiB</total></fb_memory_usage>"),
                                     slices[0], slices[1], slices[2], slices[3]);
    struct machine *machine = parse(text);
    assert_int_equal(machine->cards[0].memory_mib, 143771);
    assert_int_equal(machine->cards[0].slice_count, ARRAY_LEN(profiles));
    for (size_t i = 0; i < ARRAY_LEN(profiles); i++)
        assert_string_equal(machine->cards[0].slices[i].profile, profiles[i]);
    machine_free(machine);
}

static void test_capabilities_are_inferred(void **state)
{
    (void)state;
    static const struct {
        const char *architecture, *name;
        int64_t capability;
    } cases[] = {
        {"Ampere", "NVIDIA A30", 8000},
        {"Ampere", "NVIDIA RTX A3000 Laptop GPU", 8060},
        {"Ampere", "NVIDIA RTX A1000", 8060},
        {"Blackwell", "NVIDIA GB200", 10000},
        {"Blackwell", "NVIDIA GB10", 12010},
        {"Blackwell", "NVIDIA GeForce RTX 5090", 12000},
        {"Blackwell", "Graphics Device", UNKNOWN},
        {"", "Tesla K80", UNKNOWN},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        if (capability_infer(cases[i].architecture, cases[i].name) != cases[i].capability)
            fail_msg("%s", cases[i].name);
    }
}

/* A file that is cut short anywhere is an error, and never a smaller machine. */
static void test_no_prefix_is_a_machine(void **state)
{
    (void)state;
    static const char *const texts[] = {
        CARD(", 'mig': ['1g.5gb'], 'processes': [{'pid': 7}]"),
        XML("<mig_devices>" SLICE(0, 1, 0, 14, 1, 4864) "</mig_devices>"),
    };
    for (size_t i = 0; i < ARRAY_LEN(texts); i++) {
        machine_free(parse(texts[i]));
        for (size_t length = 0; length < strlen(texts[i]); length++) {
            AUTO_FREE char *prefix = xstrndup(texts[i], length);
            struct error err = {0};
            if (try_parse(prefix, &err) || !string_starts(err.text, "line "))
                fail_msg("%s: %s", prefix, err.text);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_faults_are_named),
        cmocka_unit_test(test_card_limit),
        cmocka_unit_test(test_what_is_left_out_is_unknown),
        cmocka_unit_test(test_forms_of_mig),
        cmocka_unit_test(test_compute_instances_share_a_gpu_instance),
        cmocka_unit_test(test_profiles_are_inferred_from_xml),
        cmocka_unit_test(test_capabilities_are_inferred),
        cmocka_unit_test(test_no_prefix_is_a_machine),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
