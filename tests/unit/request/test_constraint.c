#include "base/text.h"
#include "request/constraint.h"
#include "unit.h"

static struct node *a100_node(void)
{
    struct node *node = node_new("box", 1);
    STRING_COPY(node->driver_version, "550.54.05");
    STRING_COPY(node->gpus->name, "NVIDIA A100-SXM4-40GB");
    STRING_COPY(node->gpus->uuid, "GPU-1234");
    node->gpus->memory_mib = 40536;
    node->gpus->capability_major = 10;
    node->gpus->capability_minor = 0;
    return node;
}

static void test_what_holds(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        bool holds;
    } cases[] = {
        {"memory >= 40G", true},
        {"memory>=40G", true},
        {"memory = 40 GiB", true},
        {"memory < 40G", false},
        {"memory >= 40960M", false},
        {"memory_mib >= 40000", true},
        {"memory_mib >= 40G", false},
        {"nominal_gib == 40", true},
        {"nominal_gib > 40G", false},
        {"compute_capability >= 8.6", true},
        {"compute_capability is 10", true},
        {"compute_capability < 9.0", false},
        {"driver_version >= 550", true},
        {"driver_version version >= 550", true},
        {"driver_version version>=550.54.6", false},
        {"driver_version semver > 535, < 551", true},
        {"driver_version version ~> 550.40", true},
        {"driver_version version ~> 550.40.1", false},
        {"name regexp A100", true},
        {"name regexp a100", false},
        {"name regexp (?i)a100", true},
        {"model regexp ^NVIDIA (?:A|H)\\d{3}-.*[\\d]GB$", true},
        {"name = 'nvidia a100-sxm4-40gb'", true},
        {"VENDOR not amd", true},
        {"uuid set_contains_any GPU-9, GPU-1234", true},
        {"uuid set_contains GPU-9, GPU-1234", false},
        {"index=0", true},
        {"mig = false", true},
        {"numa_node = 0", false},
        {"numa_node < 1", false},
        {"numa_node != 0", true},
        {"numa_node is_set", false},
        {"mig_profile is_not_set", true},
    };
    struct node *node = a100_node();
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct error err = {0};
        struct constraint *constraint = constraint_parse(cases[i].text, &err);
        if (!constraint || constraint_holds(constraint, node, node->gpus, NULL) != cases[i].holds)
            fail_msg("%s: %s", cases[i].text, constraint ? "wrong" : err.text);
        constraint_free(constraint);
    }
    node_free(node);
}

static void test_what_is_refused(void **state)
{
    (void)state;
    static const struct {
        const char *text, *words;
    } cases[] = {
        {"", "is not ATTRIBUTE OPERATOR VALUE"},
        {"memory", "quote it for the shell"},
        {">= 4", "is not ATTRIBUTE OPERATOR VALUE"},
        {"colour = red", "the attributes are compute_capability, "},
        {"memory => 4G", "unknown operator '=>'"},
        {"name distinct_hosts true", "unknown operator"},
        {"memory >= 40", "needs a unit"},
        {"memory >=", "needs a value"},
        {"index < one", "not a whole number"},
        {"mig = 2", "not true or false"},
        {"compute_capability > 8.", "not a version"},
        {"driver_version version >= 550,", "not a range"},
        {"name version 1", "name is not a version"},
        {"name is_set yes", "takes no value"},
        {"name regexp (A100", "a ( is not closed"},
        {"name regexp A100)", "a ) has no ("},
        {"name regexp [A", "a [ is not closed"},
        {"name regexp *A100", "nothing to repeat"},
        {"name regexp (a)\\1", "'\\1' is not supported"},
        {"name regexp (a*)*", "repeats what may be empty"},
        {"name regexp (a{200}){200}", "too complex"},
        {"name regexp .{0,60}", "too complex"},
        {"name regexp a{99999999999999999999}", "too complex"},
        {"name regexp ((((((((((a))))))))))", "too complex"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct error err = {0};
        if (constraint_parse(cases[i].text, &err) || !strstr(err.text, cases[i].words))
            fail_msg("%s: %s", cases[i].text, err.text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_what_holds),
        cmocka_unit_test(test_what_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
