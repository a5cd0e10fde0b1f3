#include "api/logind.h"

#include "sandbox.h"

#define SESSION "0::/user.slice/user-7.slice/session-2.scope"
#define USER_SERVICE "0::/user.slice/user-7.slice/user@7.service/app.slice/run-1.scope"
#define KILLS "[Login]\nKillUserProcesses = yes\n"

static const char *const files[] = {"etc/systemd/logind.conf",
                                    "etc/systemd/logind.conf.d/local.conf",
                                    "var/lib/systemd/linger/lab"};

static void test_logind_would_kill(void **state)
{
    (void)state;
    static const struct {
        const char *name, *cgroup, *contents[ARRAY_LEN(files)];
        bool kills;
    } cases[] = {
        {"as Debian ships it", SESSION, {"#KillUserProcesses=no\n"}, false},
        {"switched on", SESSION, {KILLS}, true},
        {"a drop-in wins", SESSION, {KILLS, "KillUserProcesses=no\n"}, false},
        {"excluded", SESSION, {KILLS "KillExcludeUsers=root lab\n"}, false},
        {"only others", SESSION, {KILLS "KillOnlyUsers=guest\n"}, false},
        {"only us", SESSION, {"KillOnlyUsers=lab\n"}, true},
        {"lingering does not save a session", SESSION, {KILLS, NULL, ""}, true},
        {"the user's manager stops at logout", USER_SERVICE, {NULL}, true},
        {"unless it lingers", USER_SERVICE, {KILLS, NULL, ""}, false},
        {"a system service", "0::/system.slice/cron.service", {KILLS}, false},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_FREE char *root = xasprintf("case-%zu", i);
        for (size_t f = 0; f < ARRAY_LEN(files); f++) {
            AUTO_FREE char *path = xasprintf("%s/%s", root, files[f]);
            if (cases[i].contents[f])
                sandbox_write(path, cases[i].contents[f]);
        }
        AUTO_TEXT struct text warning = {0};
        bool kills = logind_would_kill(root, cases[i].cgroup, "lab", &warning);
        if (kills != cases[i].kills || kills != (warning.length > 0))
            fail_msg("%s: %d, '%s'", cases[i].name, kills, text_get(&warning));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {sandboxed_test(test_logind_would_kill)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
