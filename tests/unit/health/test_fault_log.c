#include "base/text.h"
#include "health/fault_log.h"
#include "unit.h"

#define UUID "GPU-a"

/* One thing that happens to a card, and what its health must then be. */
struct step {
    enum { END, XID, FLOOD, ECC, READ_AS, DRIVER, DRAIN, RESUME, RESTART, REBOOT } what;
    int value;
    enum health health;
};

#define WELL HEALTH_HEALTHY
#define SICK HEALTH_UNHEALTHY

static const struct {
    const char *name;
    struct step steps[6];
} stories[] = {
    {"a program's Xids", {{XID, 13, WELL}, {XID, 43, WELL}, {XID, 94, WELL}}},
    {"an ambiguous Xid with no verdict to go by", {{XID, 145, SICK}, {RESUME, 0, WELL}}},
    {"an Xid nobody knows", {{XID, 777, SICK}}},
    {"a flood does not hide the one that matters", {{FLOOD, 48, SICK}}},
    {"an Xid outlasts a restart, not a reboot",
     {{XID, 79, SICK}, {RESTART, 0, SICK}, {REBOOT, 0, WELL}}},
    {"an Xid outlasts the driver's absence",
     {{XID, 62, SICK}, {DRIVER, DRIVER_HUNG, SICK}, {DRIVER, DRIVER_OK, SICK}}},
    {"back on the bus",
     {{XID, 79, SICK}, {READ_AS, HEALTH_LOST, HEALTH_LOST}, {READ_AS, WELL, WELL}}},
    {"the end of a hang is no reset",
     {{XID, 119, SICK}, {READ_AS, SICK, SICK}, {READ_AS, WELL, SICK}}},
    {"only the errors so far are excused",
     {{ECC, 2, SICK}, {RESUME, 0, WELL}, {RESTART, 0, WELL}, {ECC, 3, SICK}}},
    {"fewer errors than were excused are new", {{ECC, 5, SICK}, {RESUME, 0, WELL}, {ECC, 1, SICK}}},
    {"an unknown count is not zero", {{ECC, 1, SICK}, {ECC, UNKNOWN, SICK}, {ECC, 0, WELL}}},
    {"a drain outlasts a fault",
     {{DRAIN, 0, HEALTH_DRAINED}, {XID, 48, SICK}, {REBOOT, 0, HEALTH_DRAINED}, {RESUME, 0, WELL}}},
};

static void restart(struct fault_log *log, const char *boot)
{
    AUTO_JSON json_t *stored = fault_log_to_json(log, "first");
    fault_log_clear(log);
    assert_int_equal(fault_log_from_json(log, stored, boot, NULL), 0);
}

static void take_step(const struct step *step, struct fault_log *log, struct node *node)
{
    static int64_t stamp;
    struct gpu *gpu = &node->gpus[0];
    gpu_put_back(gpu);
    if (step->what == XID || step->what == FLOOD)
        faults_add_xid(&gpu->faults, (struct xid_event){step->value, ++stamp, UNKNOWN, UNKNOWN});
    for (int i = 0; step->what == FLOOD && i < 100; i++)
        faults_add_xid(&gpu->faults,
                       (struct xid_event){i % 2 ? 13 : 45, ++stamp, UNKNOWN, UNKNOWN});
    if (step->what == ECC)
        gpu->faults.ecc_uncorrected = step->value;
    if (step->what == READ_AS)
        gpu->health = (enum health)step->value;
    if (step->what == DRIVER) {
        node->driver_state = (enum driver_state)step->value;
        gpu->health = step->value == DRIVER_OK ? WELL : SICK;
    }
    if (step->what == DRAIN)
        fault_log_drain(log, UUID, "asked");
    if (step->what == RESUME)
        assert_true(fault_log_resume(log, UUID));
    if (step->what == RESTART || step->what == REBOOT) {
        gpu->faults.xid_count = 0;
        restart(log, step->what == REBOOT ? "second" : "first");
    }
}

static void test_stories(void **state)
{
    (void)state;
    const struct fault_log_rules rules = {.program = "gpulot"};
    for (size_t i = 0; i < ARRAY_LEN(stories); i++) {
        AUTO_FAULT_LOG struct fault_log log = {0};
        struct node *node = node_new("box", 1);
        STRING_COPY(node->gpus[0].uuid, UUID);
        for (const struct step *step = stories[i].steps; step->what != END; step++) {
            take_step(step, &log, node);
            for (int repeat = 0; repeat < 2; repeat++) {
                fault_log_review(&log, &rules, node, 1000);
                if (node->gpus[0].health != step->health)
                    fail_msg("%s: %s after step %td", stories[i].name,
                             health_name(node->gpus[0].health), step - stories[i].steps);
            }
        }
        node_free(node);
    }
}

static void test_a_later_format_is_refused(void **state)
{
    (void)state;
    AUTO_FAULT_LOG struct fault_log log = {0};
    AUTO_JSON json_t *later = json_pack("{si s[]}", "version", 2, "cards");
    assert_int_equal(fault_log_from_json(&log, later, "", NULL), -1);
    assert_int_equal(fault_log_from_json(&log, NULL, "", NULL), -1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_stories),
                                       cmocka_unit_test(test_a_later_format_is_refused)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
