#include <ftw.h>
#include <stdio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "claim/claim.h"
#include "unit.h"

struct managers {
    char folder[32];
    struct claims *daemon, *nomad, *other_nomad, *kube;
};

static int set_up(void **state)
{
    struct managers *managers = *state = xcalloc(1, sizeof *managers);
    STRING_COPY(managers->folder, "/tmp/gpulot-claims-XXXXXX");
    assert_non_null(mkdtemp(managers->folder));
    setenv("GPULOT_CLAIMS", managers->folder, 1);
    const struct host_identity host = {.inventory_id = "real"};
    managers->daemon = claims_open(&host, MANAGER_DAEMON, "/daemon", NULL);
    managers->nomad = claims_open(&host, MANAGER_NOMAD, "/nomad", NULL);
    managers->other_nomad = claims_open(&host, MANAGER_NOMAD, "/other", NULL);
    managers->kube = claims_open(&host, MANAGER_KUBERNETES, "/kube", NULL);
    return 0;
}

static int remove_entry(const char *path, const struct stat *file, int type, struct FTW *place)
{
    (void)file, (void)type, (void)place;
    return remove(path);
}

static int tear_down(void **state)
{
    AUTO_FREE struct managers *managers = *state;
    claims_free(managers->daemon);
    claims_free(managers->nomad);
    claims_free(managers->other_nomad);
    claims_free(managers->kube);
    return nftw(managers->folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

static void persist_and_stop(const struct claims *claims, const char *uuid)
{
    AUTO_CLOSE int fd = claim_persist(claims, uuid, NULL);
    assert_true(fd >= 0);
}

static void assert_refused(const struct claims *claims, const char *uuid, const char *why)
{
    int (*const ways[])(const struct claims *, const char *,
                        struct error *) = {claim_check, claim_take, claim_persist};
    for (size_t i = 0; i < ARRAY_LEN(ways); i++) {
        struct error err = {0};
        assert_int_equal(ways[i](claims, uuid, &err), -1);
        assert_int_equal(err.kind, ERROR_BUSY);
        assert_contains(err.text, why);
    }
}

static void test_it_outlasts_its_process_and_serves_the_next(void **state)
{
    struct managers *managers = *state;
    persist_and_stop(managers->nomad, "GPU-a");
    assert_refused(managers->daemon, "GPU-a", "gpulot-nomad withdraw");
    assert_refused(managers->other_nomad, "GPU-a", "claimed by gpulot-nomad");
    assert_int_equal(claim_check(managers->daemon, "GPU-b", NULL), 0);
    assert_int_equal(claim_check(managers->nomad, "GPU-a", NULL), 0);
    persist_and_stop(managers->nomad, "GPU-a");
}

static void test_it_waits_for_a_job_and_leaves_nothing_meanwhile(void **state)
{
    struct managers *managers = *state;
    int job = claim_take(managers->daemon, "GPU-a", NULL);
    assert_refused(managers->nomad, "GPU-a", "gpulotd");
    assert_int_equal(claim_check(managers->daemon, "GPU-a", NULL), 0);
    fd_close(&job);
    persist_and_stop(managers->nomad, "GPU-a");
}

static void test_withdrawing_spares_other_kinds_and_running_managers(void **state)
{
    struct managers *managers = *state;
    persist_and_stop(managers->nomad, "GPU-a");
    persist_and_stop(managers->other_nomad, "GPU-b");
    AUTO_CLOSE int running = claim_persist(managers->other_nomad, "GPU-c", NULL);
    assert_true(running >= 0);
    persist_and_stop(managers->kube, "GPU-d");

    AUTO_STRINGS struct strings freed = {0};
    assert_int_equal(claims_withdraw(managers->nomad, &freed, NULL), 0);
    strings_sort(&freed);
    AUTO_FREE char *names = strings_join(&freed, " ");
    assert_string_equal(names, "GPU-a GPU-b");
    assert_int_equal(claim_check(managers->daemon, "GPU-a", NULL), 0);
    assert_refused(managers->daemon, "GPU-c", "claimed by gpulot-nomad");
    assert_refused(managers->daemon, "GPU-d", "claimed by gpulot-kube");
}

static void test_a_later_release_s_claim_is_honoured(void **state)
{
    struct managers *managers = *state;
    AUTO_FREE char *path = xasprintf("%s/real/GPU-a.standing", managers->folder);
    assert_int_equal(symlink("2:unheard-of", path), 0);
    assert_refused(managers->daemon, "GPU-a", path);
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(test_it_outlasts_its_process_and_serves_the_next),
        TEST(test_it_waits_for_a_job_and_leaves_nothing_meanwhile),
        TEST(test_withdrawing_spares_other_kinds_and_running_managers),
        TEST(test_a_later_release_s_claim_is_honoured),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
