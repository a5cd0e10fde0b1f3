#include <signal.h>
#include <sys/wait.h>

#include "node/exit_status.h"
#include "unit.h"

#define BEGAN .file.command = {7, 1}
#define EXITED(code) BEGAN, .file.cause = END_NATURAL, .file.wait_status = W_EXITCODE(code, 0)
#define ENDED(why) BEGAN, .file.cause = (why), .file.wait_status = SIGTERM

static void test_what_an_end_means(void **state)
{
    (void)state;
    static const struct {
        const char *name;
        struct end_facts facts;
        enum job_state state;
        int exit_code;
        const char *reason;
    } cases[] = {
        {"success", {EXITED(0)}, JOB_DONE, 0, ""},
        {"failure", {EXITED(3)}, JOB_FAILED, 3, "exited with status 3"},
        {"a signal", {ENDED(END_NATURAL)}, JOB_FAILED, 143, "killed by signal 15"},
        {"out of RAM",
         {ENDED(END_NATURAL), .oom_kill = OOM_OF_JOB, .ram_mib = 64},
         JOB_FAILED,
         143,
         "64 MiB"},
        {"the host out of RAM",
         {ENDED(END_NATURAL), .oom_kill = OOM_OF_HOST, .ram_mib = 64},
         JOB_FAILED,
         143,
         "the host ran out"},
        {"no such program",
         {EXITED(127), .file.problem = "not found"},
         JOB_FAILED,
         127,
         "not found"},
        {"done just before a cancel",
         {EXITED(0), .stop = {STOP_CANCELLED, "by ann"}},
         JOB_DONE,
         0,
         ""},
        {"cancelled",
         {ENDED(END_STOPPED), .stop = {STOP_CANCELLED, "by ann"}},
         JOB_CANCELLED,
         143,
         "by ann"},
        {"cancelled before its launch",
         {.stop = {STOP_CANCELLED, "by ann"}},
         JOB_CANCELLED,
         UNKNOWN,
         "by ann"},
        {"over its share",
         {ENDED(END_STOPPED), .stop = {STOP_OVERRUN, "overran"}},
         JOB_FAILED,
         143,
         "overran"},
        {"its time is up",
         {ENDED(END_TIME_LIMIT), .time_limit_s = 60},
         JOB_TIMEOUT,
         143,
         "limit of 1m"},
        {"its supervisor ignored the limit",
         {ENDED(END_NATURAL), .stop = {STOP_TIME_LIMIT, "late"}, .time_limit_s = 60},
         JOB_TIMEOUT,
         143,
         "limit of 1m"},
        {"its card failed", {EXITED(1), .stop = {STOP_CARD_FAILED, "Xid"}}, JOB_FAILED, 1, "Xid"},
        {"the same, with --requeue",
         {EXITED(1), .stop = {STOP_CARD_FAILED, "Xid"}, .requeue = true},
         JOB_QUEUED,
         1,
         "Xid"},
        {"its card failed before its launch",
         {.stop = {STOP_CARD_FAILED, "Xid"}},
         JOB_QUEUED,
         UNKNOWN,
         "Xid"},
        {"it succeeded on a card that then failed",
         {EXITED(0), .stop = {STOP_CARD_FAILED, "Xid"}, .requeue = true},
         JOB_DONE,
         0,
         ""},
        {"it can never start",
         {.stop = {STOP_CANNOT_START, "damaged"}},
         JOB_FAILED,
         UNKNOWN,
         "damaged"},
        {"it was never launched", {.obstacle = "busy"}, JOB_QUEUED, UNKNOWN, "busy"},
        {"a reboot, with nothing written", {.earlier_boot = true}, JOB_LOST, UNKNOWN, "restarted"},
        {"a reboot, with --requeue",
         {BEGAN, .earlier_boot = true, .requeue = true},
         JOB_QUEUED,
         UNKNOWN,
         "restarted"},
        {"a reboot after its end", {EXITED(0), .earlier_boot = true}, JOB_DONE, 0, ""},
        {"a shutdown", {ENDED(END_INTERRUPTED)}, JOB_LOST, UNKNOWN, "shutdown"},
        {"its client was killed", {ENDED(END_ABANDONED)}, JOB_CANCELLED, 143, "was killed"},
        {"its supervisor was killed", {BEGAN, .requeue = true}, JOB_LOST, UNKNOWN, "unknown"},
        {"that, after the command's own end", {BEGAN, .file.exited = true}, JOB_DONE, 0, ""},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_OUTCOME struct job_outcome outcome = exit_status_judge(&cases[i].facts);
        const char *reason = outcome.reason ? outcome.reason : "";
        if (outcome.state != cases[i].state || outcome.exit_code != cases[i].exit_code ||
            !strstr(reason, cases[i].reason) || !*reason != !*cases[i].reason)
            fail_msg("%s: %s, %d, %s", cases[i].name, job_state_name(outcome.state),
                     outcome.exit_code, reason);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_what_an_end_means)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
