/* What an ordinary user leaves in the claims folders must not keep a card from root. */
#include <fcntl.h>
#include <sys/stat.h>

#include "claim/claim.h"
#include "sandbox.h"

#define USER 61001
#define OTHER_USER 61002
#define LOCK_FILE "claims/real/GPU-a"
#define PERSISTENT_FILE LOCK_FILE ".standing"

enum form { EMPTY, UNREADABLE, FOLDER, FULL_FOLDER, LINK, NOMAD_LINK, FIFO, SOCKET, FORM_COUNT };

static void claims_cleanup(struct claims **claims)
{
    claims_free(*claims);
}
#define AUTO_CLAIMS AUTO(claims_cleanup)

static void become(uid_t uid)
{
    assert_true(seteuid(0) == 0 && seteuid(uid) == 0);
}

static struct claims *try_open(enum manager_kind kind, struct error *err)
{
    return claims_open(&(struct host_identity){.inventory_id = "real"}, kind, "/state", err);
}

static struct label name_user(uid_t uid, void *context)
{
    struct label label;
    snprintf(label.text, sizeof label.text, "%s%u", (const char *)context, uid);
    return label;
}

/* Leaves the test running as `uid`. */
static struct claims *open_as(uid_t uid, enum manager_kind kind)
{
    struct error err;
    become(uid);
    struct claims *claims = try_open(kind, &err);
    if (!claims)
        fail_msg("%s", err.text);
    claims_name_users(claims, name_user, "u");
    return claims;
}

static void begin(void)
{
    if (geteuid() != 0)
        skip();
    assert_int_equal(chmod(".", 01777), 0);
    setenv("GPULOT_CLAIMS", "claims/", 1);
}

static int leave(void **state)
{
    return seteuid(getuid()) < 0 ? -1 : sandbox_leave(state);
}

static void plant(const char *path, enum form form)
{
    static const mode_t modes[FORM_COUNT] = {[EMPTY] = S_IFREG | 0644,
                                             [UNREADABLE] = S_IFREG,
                                             [FIFO] = S_IFIFO | 0644,
                                             [SOCKET] = S_IFSOCK | 0644};
    become(0);
    assert_true(remove(path) == 0 || access(path, F_OK) < 0);
    become(USER);
    if (modes[form])
        assert_int_equal(mknod(path, modes[form], 0), 0);
    else if (form == LINK || form == NOMAD_LINK)
        assert_int_equal(symlink(form == LINK ? "." : "1:576460752303423489", path), 0);
    else
        assert_int_equal(mkdir(path, 0700), 0);
    AUTO_FREE char *inner = xasprintf("%s/inner", path);
    if (form == FULL_FOLDER)
        assert_int_equal(mkdir(inner, 0700), 0);
    become(0);
}

static void assert_root_owns(const char *path, mode_t mode)
{
    struct stat status;
    assert_int_equal(lstat(path, &status), 0);
    assert_int_equal(status.st_uid, 0);
    assert_int_equal(status.st_mode, mode);
}

static void assert_granted(int claim, const struct error *err)
{
    if (claim < 0)
        fail_msg("%s", err->text);
    close(claim);
}

static void assert_refused(uid_t uid, const struct claims *claims, const char *why)
{
    struct error err;
    become(uid);
    assert_int_equal(claim_check(claims, "GPU-a", &err), -1);
    assert_contains(err.text, why);
    become(0);
}

static void test_a_planted_persistent_claim(void **state)
{
    (void)state;
    begin();
    AUTO_CLAIMS struct claims *other = open_as(OTHER_USER, MANAGER_DAEMON);
    AUTO_CLAIMS struct claims *daemon = open_as(0, MANAGER_DAEMON);
    AUTO_CLAIMS struct claims *plugin = open_as(0, MANAGER_KUBERNETES);
    for (enum form form = 0; form < FORM_COUNT; form++) {
        struct error err;
        plant(PERSISTENT_FILE, form);
        assert_refused(OTHER_USER, other, "user u61001 owns ");
        assert_int_equal(claim_check(daemon, "GPU-a", NULL), 0);
        assert_granted(claim_take(daemon, "GPU-a", &err), &err);
        assert_granted(claim_persist(plugin, "GPU-a", &err), &err);
        assert_refused(0, daemon, "claimed by gpulot-kube (user u0 owns ");
    }
}

static void test_a_planted_lock_file(void **state)
{
    (void)state;
    begin();
    AUTO_CLAIMS struct claims *other = open_as(OTHER_USER, MANAGER_DAEMON);
    AUTO_CLAIMS struct claims *daemon = open_as(0, MANAGER_DAEMON);
    for (enum form form = UNREADABLE; form < FORM_COUNT; form++) {
        plant(LOCK_FILE, form);
        assert_refused(OTHER_USER, other, "user u61001 owns ");
        AUTO_CLOSE int claim = claim_take(daemon, "GPU-a", NULL);
        assert_true(claim >= 0);
        assert_root_owns(LOCK_FILE, S_IFREG | 0444);
        assert_refused(OTHER_USER, other, "claimed by another gpulotd, of user u0");
    }
}

static void test_planted_folders(void **state)
{
    (void)state;
    begin();
    for (enum form form = 0; form < FORM_COUNT; form++) {
        plant("claims", form);
        AUTO_CLAIMS struct claims *daemon = open_as(0, MANAGER_DAEMON);
        assert_root_owns("claims", S_IFDIR | 01777);
        plant("claims/real", form);
        struct error err;
        assert_granted(claim_take(daemon, "GPU-a", &err), &err);
        assert_root_owns("claims/real", S_IFDIR | 01777);
        assert_int_equal(nftw("claims", sandbox_remove, 4, FTW_DEPTH | FTW_PHYS), 0);
    }
}

static void test_folders_that_are_refused(void **state)
{
    (void)state;
    begin();
    struct error err;
    plant("claims", LINK);
    become(OTHER_USER);
    assert_null(try_open(MANAGER_DAEMON, &err));
    assert_contains(err.text, "not a link (user 61001 owns ");

    plant("claims", FOLDER);
    assert_int_equal(chmod(".", 0755), 0);
    assert_null(try_open(MANAGER_DAEMON, &err));
    assert_contains(err.text, "a user's own folder (user 61001 owns ");
}

static void test_a_user_s_lock_outlasts_the_takeover(void **state)
{
    (void)state;
    begin();
    AUTO_CLAIMS struct claims *private = open_as(USER, MANAGER_DAEMON);
    int job = claim_take(private, "GPU-a", NULL);
    AUTO_CLAIMS struct claims *system = open_as(0, MANAGER_DAEMON);
    assert_refused(0, system, "claimed by another gpulotd, of user u61001");
    assert_root_owns(LOCK_FILE, S_IFREG | 0444);
    assert_false(claim_was_removed(job));
    fd_close(&job);
    assert_int_equal(claim_check(system, "GPU-a", NULL), 0);
}

static void test_a_user_s_plugin_yields_to_root_s_job(void **state)
{
    (void)state;
    begin();
    struct error err;
    AUTO_CLAIMS struct claims *plugin = open_as(USER, MANAGER_NOMAD);
    assert_granted(claim_persist(plugin, "GPU-a", &err), &err);
    AUTO_CLAIMS struct claims *system = open_as(0, MANAGER_DAEMON);
    int job = claim_take(system, "GPU-a", NULL);
    become(USER);
    assert_int_equal(claim_persist(plugin, "GPU-a", &err), -1);
    assert_contains(err.text, "of user u0");
    fd_close(&job);
    assert_granted(claim_persist(plugin, "GPU-a", &err), &err);
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, sandbox_enter, leave)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(test_a_planted_persistent_claim),
        TEST(test_a_planted_lock_file),
        TEST(test_planted_folders),
        TEST(test_folders_that_are_refused),
        TEST(test_a_user_s_lock_outlasts_the_takeover),
        TEST(test_a_user_s_plugin_yields_to_root_s_job),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
