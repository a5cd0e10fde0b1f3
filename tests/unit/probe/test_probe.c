/* The probe with its real child, over the simulator. */
#include <dirent.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/strings.h"
#include "probe/probe.h"
#include "sandbox.h"

#define FILE_NAME "machine.json"
#define DEADLINE_MS 700
#define TEST_DEADLINE_MS 60000
#define CARD(letter, more) "{'uuid': 'GPU-" letter "', 'name': 'Card " letter "'" more "}"
#define MACHINE(more, cards) "{'anyone_sets_modes': true" more ", 'gpus': [" cards "]}"
#define THREE(middle) CARD("a", "") "," CARD("b", middle) "," CARD("c", "")
#define FAULT(name) ", 'fault': '" name "'"

static struct {
    struct event_base *base;
    struct host_identity host;
    struct probe *probe;
    struct node *node; /* the latest */
    int scans, changes, modes_done;
    char mode_failure[256];
} rig;

static void on_scan(struct node *node, void *context)
{
    (void)context;
    rig.scans++;
    if (node) {
        rig.changes++;
        node_free(rig.node);
        rig.node = node;
    }
}

static void on_mode(const char *uuid, enum compute_mode mode, const char *failure, void *context)
{
    (void)uuid, (void)mode, (void)context;
    rig.modes_done++;
    STRING_COPY(rig.mode_failure, failure ? failure : "");
}

static void start(const char *machine, int64_t deadline_ms)
{
    sandbox_write(FILE_NAME, machine);
    rig.base = event_base_new();
    rig.host = (struct host_identity){"box", path_absolute(FILE_NAME), ""};
    rig.probe = probe_new(rig.base, &rig.host, deadline_ms, on_scan, NULL);
}

static int stop(void **state)
{
    probe_free(rig.probe);
    event_base_free(rig.base);
    host_identity_clear(&rig.host);
    node_free(rig.node);
    memset(&rig, 0, sizeof rig);
    return sandbox_leave(state);
}

static void await_count(const int *count, int wanted)
{
    while (*count < wanted)
        assert_int_equal(event_base_loop(rig.base, EVLOOP_ONCE), 0);
}

static const struct node *read_node(void)
{
    int before = rig.scans;
    probe_read(rig.probe, (struct scan_needs){.processes = PROCESSES_CURRENT});
    assert_int_equal(rig.scans, before);
    await_count(&rig.scans, before + 1);
    return rig.node;
}

static const char *set_mode(const char *uuid, enum compute_mode mode)
{
    probe_set_mode(rig.probe, uuid, mode, on_mode, NULL);
    await_count(&rig.modes_done, rig.modes_done + 1);
    return rig.mode_failure;
}

/* Reads until it holds. With a short deadline, a busy host can make any step look hung a while. */
#define READ_UNTIL(condition)                                                              \
    for (int64_t end_ms = clock_steady_ms() + TEST_DEADLINE_MS; read_node(), !(condition); \
         clock_sleep_ms(5))                                                                \
    assert_true(clock_steady_ms() < end_ms)

static bool healths_are(const char *initials)
{
    bool same = rig.node->driver_state == DRIVER_OK && rig.node->gpu_count == strlen(initials);
    for (size_t i = 0; same && initials[i]; i++)
        same = *health_name(rig.node->gpus[i].health) == initials[i];
    return same;
}

static char *read_proc(pid_t pid, const char *name)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/%s", pid, name);
    return file_read_value(path);
}

/* The first of this process's children that is named as a probe is, or 0. Zombies count. */
static pid_t find_child(void)
{
    AUTO_STRINGS struct strings fields = {0};
    DIR *listing = opendir("/proc");
    pid_t found = 0;
    for (const struct dirent *entry; listing && !found && (entry = readdir(listing));) {
        int64_t pid = 0, parent = 0;
        if (integer_parse(entry->d_name, 1, INT32_MAX, &pid, NULL) < 0)
            continue;
        AUTO_FREE char *status = read_proc((pid_t)pid, "stat");
        strings_clear(&fields);
        strings_split(&fields, status ? status : "", ' ');
        if (fields.count > 3 && string_equal(fields.items[1], "(gpulot-probe)") &&
            integer_parse(fields.items[3], 0, INT32_MAX, &parent, NULL) == 0 && parent == getpid())
            found = (pid_t)pid;
    }
    assert_true(listing && closedir(listing) == 0);
    return found;
}

static void test_an_unchanged_machine_gives_no_node(void **state)
{
    (void)state;
    start(MACHINE("", THREE(", 'mig': ['1g.5gb'], 'processes': [{'pid': 7, 'name': 'x'}]")),
          TEST_DEADLINE_MS);
    probe_read(rig.probe, (struct scan_needs){.processes = PROCESSES_CURRENT});
    for (int i = 0; i < 20; i++)
        read_node();
    assert_int_equal(rig.scans, 20);
    assert_int_equal(rig.changes, 1);
    assert_string_equal(rig.node->name, "box");
    assert_true(rig.node->simulated && rig.node->may_set_modes);
    assert_int_equal(rig.node->cpu_milli, UNKNOWN); /* and not this host's */
}

static void test_every_edit_shows_at_once(void **state)
{
    (void)state;
    start(MACHINE("", ""), TEST_DEADLINE_MS);
    for (int mib = 1000; mib < 1200; mib++) {
        AUTO_FREE char *text = xasprintf(MACHINE("", CARD("a", ", 'memory_mib': %d")), mib);
        (mib % 4 ? sandbox_write : sandbox_replace)(FILE_NAME, text);
        assert_int_equal(read_node()->gpus[0].memory_mib, mib);
    }
}

static void test_a_failed_card_is_remembered_and_recovers(void **state)
{
    (void)state;
    static const struct {
        const char *machine, *healths, *reason;
    } cases[] = {
        {MACHINE("", THREE(FAULT("lost"))), "hlh", "fallen off the bus"},
        {MACHINE("", THREE(FAULT("no_permission"))), "hih", "may not open it"},
        {MACHINE("", THREE(FAULT("reset_required"))), "huh", "needs a reset"},
        {MACHINE("", THREE(FAULT("crash"))), "huh", "crashes"},
        {MACHINE("", THREE(FAULT("hang"))), "huh", "no answer within 0.7 s"},
    };
    start(MACHINE("", THREE(", 'mig': ['1g.5gb']")), DEADLINE_MS);
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        READ_UNTIL(healths_are("hhh"));
        sandbox_replace(FILE_NAME, cases[i].machine);
        READ_UNTIL(healths_are(cases[i].healths) &&
                   strstr(rig.node->gpus[1].health_reason, cases[i].reason));
        assert_string_equal(rig.node->gpus[1].uuid, "GPU-b");
        assert_string_equal(rig.node->gpus[1].name, "Card b");
        assert_int_equal(rig.node->gpus[1].slice_count, 1);
        sandbox_replace(FILE_NAME, MACHINE("", THREE(", 'mig': ['1g.5gb']")));
    }
    READ_UNTIL(healths_are("hhh"));
}

static void test_a_failed_driver_is_named_and_recovers(void **state)
{
    (void)state;
    static const struct {
        const char *machine;
        enum driver_state state;
        const char *problem;
    } cases[] = {
        {MACHINE(FAULT("no_driver"), ""), DRIVER_ABSENT, "not loaded"},
        {MACHINE(FAULT("mismatch"), ""), DRIVER_MISMATCHED, "version mismatch"},
        {MACHINE(FAULT("hang"), ""), DRIVER_HUNG, "the NVIDIA driver hangs"},
        {"{'gpus': [\n{'uuid", DRIVER_FAILED, FILE_NAME ": line 2: "},
    };
    start(MACHINE("", THREE("")), DEADLINE_MS);
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        READ_UNTIL(healths_are("hhh"));
        sandbox_replace(FILE_NAME, cases[i].machine);
        READ_UNTIL(rig.node->driver_state == cases[i].state);
        assert_contains(rig.node->driver_problem, cases[i].problem);
        assert_int_equal(rig.node->gpu_count, 3);
        assert_string_equal(rig.node->gpus[2].uuid, "GPU-c");
        assert_int_equal(rig.node->gpus[2].health, HEALTH_UNHEALTHY);
        assert_string_not_equal(set_mode("GPU-a", COMPUTE_MODE_PROHIBITED), "");
        sandbox_replace(FILE_NAME, MACHINE("", THREE("")));
    }
    READ_UNTIL(healths_are("hhh"));
    assert_int_equal(rig.node->gpus[0].compute_mode, COMPUTE_MODE_DEFAULT);
}

static void test_known_hangs_do_not_delay_scans(void **state)
{
    (void)state;
    start(MACHINE("", CARD("a", FAULT("hang")) "," CARD("b", FAULT("hang")) "," CARD("c", "")),
          DEADLINE_MS);
    READ_UNTIL(healths_are("uuh"));
    assert_string_equal(rig.node->gpus[0].uuid, "");
    /* Were each to wait for a deadline, these would take minutes. */
    int64_t began_ms = clock_steady_ms();
    for (int i = 0; i < 200; i++)
        read_node();
    assert_true(clock_steady_ms() - began_ms < TEST_DEADLINE_MS);

    sandbox_replace(FILE_NAME, MACHINE("", THREE(FAULT("hang"))));
    READ_UNTIL(healths_are("huh"));
}

static void test_a_lost_card_stays_listed_until_replaced(void **state)
{
    (void)state;
    start(MACHINE("", CARD("a", ", 'nvlink': [1]") "," CARD("b", "") "," CARD("c", "")),
          TEST_DEADLINE_MS);
    read_node();
    sandbox_write(FILE_NAME,
                  MACHINE("", CARD("a", "") "," CARD("b", "") "," CARD("c", FAULT("lost"))));
    read_node();
    sandbox_write(FILE_NAME, MACHINE("", CARD("a", ", 'nvlink': [1]") "," CARD("b", "")));
    read_node();
    assert_true(read_node() && healths_are("hhl"));
    assert_int_equal(rig.node->gpus[2].index, UNKNOWN);
    assert_int_equal(node_link(rig.node, 1, 0).nvlinks, 1);
    sandbox_write(FILE_NAME, MACHINE("", CARD("a", "") "," CARD("b", "") "," CARD("d", "")));
    assert_true(read_node() && healths_are("hhh"));
}

static void test_one_uuid_is_one_card(void **state)
{
    (void)state;
    start(MACHINE("", CARD("a", "") "," CARD("b", "") "," CARD("a", "")), TEST_DEADLINE_MS);
    for (int i = 0; i < 2; i++) {
        assert_true(read_node() && healths_are("hhu"));
        assert_string_equal(rig.node->gpus[2].uuid, "");
        assert_contains(rig.node->gpus[2].health_reason, "same UUID as card 0: GPU-a");
    }
}

static void test_modes_and_scans_keep_their_order(void **state)
{
    (void)state;
    start(MACHINE("", THREE(", 'mig': []")), TEST_DEADLINE_MS);
    probe_set_mode(rig.probe, "GPU-c", COMPUTE_MODE_PROHIBITED, on_mode, NULL);
    probe_set_mode(rig.probe, "GPU-c", COMPUTE_MODE_EXCLUSIVE_PROCESS, on_mode, NULL);
    assert_int_equal(read_node()->gpus[2].compute_mode, COMPUTE_MODE_EXCLUSIVE_PROCESS);
    assert_int_equal(rig.modes_done, 2);
    assert_string_equal(rig.mode_failure, "");

    assert_contains(set_mode("GPU-a", COMPUTE_MODE_EXCLUSIVE_THREAD), "no longer");
    assert_contains(set_mode("GPU-b", COMPUTE_MODE_DEFAULT), "MIG");
    assert_contains(set_mode("GPU-z", COMPUTE_MODE_DEFAULT), "no card");
}

static void test_a_mode_that_failed_is_not_set_later(void **state)
{
    (void)state;
    start(MACHINE("", THREE(FAULT("hang"))), DEADLINE_MS);
    assert_string_not_equal(set_mode("GPU-b", COMPUTE_MODE_PROHIBITED), "");
    sandbox_replace(FILE_NAME, MACHINE("", THREE("")));
    READ_UNTIL(healths_are("hhh"));
    assert_int_equal(rig.node->gpus[1].compute_mode, COMPUTE_MODE_DEFAULT);
}

static void test_a_killed_child_is_replaced_unnoticed(void **state)
{
    (void)state;
    start(MACHINE("", THREE("")), TEST_DEADLINE_MS);
    read_node();
    pid_t child = find_child();
    assert_true(child > 0 && kill(child, SIGKILL) == 0);
    read_node();
    assert_int_equal(rig.changes, 1);
}

static void test_a_stopped_child_is_left_behind(void **state)
{
    (void)state;
    start(MACHINE("", THREE("")), DEADLINE_MS);
    READ_UNTIL(healths_are("hhh") && find_child());
    pid_t child = find_child();
    assert_true(child > 0 && kill(child, SIGSTOP) == 0);
    READ_UNTIL(healths_are("hhh") && kill(child, 0) < 0);
}

static void test_the_child_keeps_to_itself(void **state)
{
    (void)state;
    pid_t bystander = fork();
    if (bystander == 0)
        _exit(7);
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    start(MACHINE("", THREE("")), TEST_DEADLINE_MS);
    read_node();
    fd_close(&ends[1]);
    assert_int_equal(poll(&(struct pollfd){.fd = ends[0], .events = POLLIN}, 1, 0), 1);
    fd_close(&ends[0]);

    probe_free(TAKE(rig.probe));
    int status = 0;
    assert_int_equal(waitpid(bystander, &status, 0), bystander);
    assert_int_equal(WEXITSTATUS(status), 7);
}

#define rigged_test(function) cmocka_unit_test_setup_teardown(function, sandbox_enter, stop)

int main(int argc, char **argv)
{
    probe_child_enter(argc, argv);
    const struct CMUnitTest tests[] = {
        rigged_test(test_an_unchanged_machine_gives_no_node),
        rigged_test(test_every_edit_shows_at_once),
        rigged_test(test_a_failed_card_is_remembered_and_recovers),
        rigged_test(test_a_failed_driver_is_named_and_recovers),
        rigged_test(test_known_hangs_do_not_delay_scans),
        rigged_test(test_a_lost_card_stays_listed_until_replaced),
        rigged_test(test_one_uuid_is_one_card),
        rigged_test(test_modes_and_scans_keep_their_order),
        rigged_test(test_a_mode_that_failed_is_not_set_later),
        rigged_test(test_a_killed_child_is_replaced_unnoticed),
        rigged_test(test_a_stopped_child_is_left_behind),
        rigged_test(test_the_child_keeps_to_itself),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
