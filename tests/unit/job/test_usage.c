#include "job/usage.h"
#include "unit.h"

static void test_samples_add_up(void **state)
{
    (void)state;
    /* Each of three samples stands for a second. */
    static const struct {
        const char *name;
        int64_t memory_mib[3], percent[3];
        int64_t peak_mib, measured_ms, busy_ms, idle_ms;
    } cases[] = {
        {"load weights time", {10, 30, 20}, {100, 50, 25}, 30, 3000, 1750, 0},
        {"idle since the last work", {10, 10, 10}, {0, 1, 0}, 10, 3000, 10, 1000},
        {"a gap is not idle", {10, UNKNOWN, UNKNOWN}, {0, UNKNOWN, UNKNOWN}, 10, 1000, 0, 0},
        {"an empty slice is idle", {10, 0, 0}, {UNKNOWN, UNKNOWN, UNKNOWN}, 10, 0, 0, 2000},
        {"no memory known", {UNKNOWN, UNKNOWN, UNKNOWN}, {9, 9, 9}, UNKNOWN, 3000, 270, 0},
        {"a driver's wild load", {0, 0, 0}, {255, 100, 100}, 0, 3000, 3000, 0},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_USAGE struct job_usage sampled = {0}, stored = {0};
        for (size_t j = 0; j < ARRAY_LEN(cases[i].percent); j++) {
            card_use_note_memory(job_usage_open(&sampled, 1), cases[i].memory_mib[j]);
            card_use_note_load(job_usage_open(&sampled, 1), cases[i].percent[j], 1000);
        }
        AUTO_JSON json_t *json = job_usage_to_json(&sampled);
        job_usage_from_json(&stored, json);
        struct card_use use = job_usage_card(&stored, 1);
        if (job_usage_peak_mib(&stored) != cases[i].peak_mib ||
            use.measured_ms != cases[i].measured_ms || use.busy_ms != cases[i].busy_ms ||
            use.idle_ms != cases[i].idle_ms || job_usage_card(&stored, 0).peak_mib != UNKNOWN)
            fail_msg("%s: %s", cases[i].name, json_compact(json));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_samples_add_up)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
