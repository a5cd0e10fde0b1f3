#include "base/text.h"
#include "nvml/notation.h"
#include "unit.h"

static void test_bus_ids(void **state)
{
    (void)state;
    static const struct {
        const char *name, *text, *long_form, *short_form;
    } cases[] = {
        {"as NVML writes it", "00000000:3B:00.0", "00000000:3B:00.0", "0000:3B:00.0"},
        {"as sysfs does", "0008:af:1e.1", "00000008:AF:1E.1", "0008:AF:1E.1"},
        {"as lspci does", "3b:00.0", "00000000:3B:00.0", "0000:3B:00.0"},
        {"a wide domain", "10000:01:00.0", "00010000:01:00.0", "10000:01:00.0"},
        {"no function", "0000:3b:00", NULL, NULL},
        {"a bus beyond a byte", "0000:100:00.0", NULL, NULL},
        {"more after it", "0000:3b:00.0 ", NULL, NULL},
        {"empty", "", NULL, NULL},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct nvml_pci pci = {0};
        bool parsed = bus_id_parse(cases[i].text, &pci);
        if (parsed != (cases[i].long_form != NULL) ||
            (parsed && (!string_equal(pci.bus_id, cases[i].long_form) ||
                        !string_equal(pci.short_bus_id, cases[i].short_form))))
            fail_msg("%s: '%s' and '%s'", cases[i].name, pci.bus_id, pci.short_bus_id);
    }
}

static void test_uuids(void **state)
{
    (void)state;
    uint8_t bytes[16];
    assert_true(uuid_parse("0123ABCD-0000-1111-2222-3333444455ff", bytes));
    assert_string_equal(uuid_label(bytes).text, "0123abcd-0000-1111-2222-3333444455ff");
    assert_false(uuid_parse("0123abcd-0000-1111-2222-3333444455f", bytes));
    assert_false(uuid_parse("0123abcd-0000-1111-2222-3333444455ff0", bytes));
    assert_false(uuid_parse("N/A", bytes));
}

static void test_profile_names(void **state)
{
    (void)state;
    static const struct {
        const char *name;
        unsigned compute_slices, gpu_slices;
        uint64_t slice_mib;
        int64_t card_mib;
    } cases[] = {
        {"1g.5gb", 1, 1, 4864, 40536},       {"1g.10gb", 1, 1, 9984, 81559},
        {"3g.40gb", 3, 3, 40448, 81559},     {"7g.80gb", 7, 7, 81152, 81559},
        {"1g.18gb", 1, 1, 16384, 143771},    {"2g.35gb", 2, 2, 33280, 143771},
        {"2c.3g.71gb", 2, 3, 71424, 143771}, {"1g.10gb", 1, 1, 9984, UNKNOWN},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct nvml_attributes slice = {.compute_slices = cases[i].compute_slices,
                                        .gpu_slices = cases[i].gpu_slices,
                                        .memory_mib = cases[i].slice_mib};
        assert_string_equal(mig_profile_label(&slice, cases[i].card_mib).text, cases[i].name);
        struct mig_profile profile;
        assert_true(mig_profile_parse(cases[i].name, &profile));
        assert_int_equal(profile.compute_slices, cases[i].compute_slices);
        assert_int_equal(profile.gpu_slices, cases[i].gpu_slices);
    }
}

static void test_bad_profiles(void **state)
{
    (void)state;
    static const char *const texts[] = {"", "1g", "10gb", "0g.5gb", "4c.3g.40gb", "1g.10gbx"};
    struct mig_profile profile;
    for (size_t i = 0; i < ARRAY_LEN(texts); i++) {
        if (mig_profile_parse(texts[i], &profile))
            fail_msg("'%s' was taken", texts[i]);
    }
    assert_true(mig_profile_parse("1g.10gb+me", &profile));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_bus_ids),
        cmocka_unit_test(test_uuids),
        cmocka_unit_test(test_profile_names),
        cmocka_unit_test(test_bad_profiles),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
