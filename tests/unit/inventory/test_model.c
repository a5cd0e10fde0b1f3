#include "inventory/model.h"
#include "unit.h"

static void test_model_matches(void **state)
{
    (void)state;
    static const struct {
        const char *name, *wanted;
        bool matches;
    } cases[] = {
        {"NVIDIA GeForce RTX 2080 Ti", "2080ti", true},
        {"NVIDIA GeForce RTX 2080 Ti", "geforce_rtx2080_ti", true},
        {"NVIDIA GeForce RTX 2080 SUPER", "2080ti", false},
        {"NVIDIA RTX 6000 Ada Generation", "rtx6000ada", true},
        {"NVIDIA RTX A6000", "rtx6000", false},
        {"NVIDIA A100-SXM4-80GB", "a100_80gb", true},
        {"NVIDIA A100-SXM4-80GB", "80gb a100", false},
        {"NVIDIA A100-SXM4-80GB", "a-100", true},
        {"NVIDIA A100-SXM4-80GB", "a10", false},
        {"NVIDIA A100-SXM4-40GB", "a100 80gb", false},
        {"Tesla K40m", "k40", true},
        {"Tesla K40m", "tesla k40m", true},
        {"Tesla K40m", "k40c", false},
        {"Tesla K20Xm", "k20x", true},
        {"Tesla K20Xm", "k20", false},
        {"Tesla K40m", "tesl", false},
        {"NVIDIA GeForce RTX 2080 Ti", "t", false},
        {"NVIDIA L40S", "l40", false},
        {"NVIDIA A10G", "a10", false},
        {"NVIDIA A10G", "", false},
        {"NVIDIA A10G", "--", false},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        if (model_matches(cases[i].name, cases[i].wanted) != cases[i].matches)
            fail_msg("'%s' and %s", cases[i].wanted, cases[i].name);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_model_matches)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
