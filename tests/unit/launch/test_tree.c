#include "launch/tree.h"

#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "unit.h"

#define LOOKS 2000

static pid_t start(char *script, char *variable)
{
    pid_t pid = 0;
    char *words[] = {"sh", "-c", script, script, NULL}, *environment[] = {variable, NULL};
    assert_int_equal(posix_spawn(&pid, "/bin/sh", NULL, NULL, words, environment), 0);
    return pid;
}

static void end(pid_t pid)
{
    kill(pid, SIGKILL);
    waitpid(pid, NULL, 0);
}

static void test_a_process_in_exec_is_found_or_the_look_is_unsure(void **state)
{
    (void)state;
    AUTO_FREE char *token = xasprintf("tree-test-%d", getpid());
    AUTO_FREE char *variable = xasprintf(TOKEN_VARIABLE "=%s", token);
    int64_t since_ticks = ticks_now();
    pid_t pid = start("exec /bin/sh -c \"$0\" \"$0\"", variable);
    size_t missed = 0;
    for (int i = 0; i < LOOKS; i++) {
        AUTO_TREE struct tree tree = {
            .token = token, .owner = geteuid(), .since_ticks = since_ticks, .manager = token};
        missed += !tree_signal(&tree, 0) && !tree.unsure;
    }
    end(pid);
    assert_int_equal(missed, 0);
}

static void test_an_empty_environment_is_not_taken_for_an_exec(void **state)
{
    (void)state;
    pid_t pid = start("kill -STOP $$", NULL);
    waitpid(pid, NULL, WUNTRACED);
    AUTO_TEXT struct text environment = {0};
    bool known = process_environment(pid, &environment);
    end(pid);
    assert_true(known);
    assert_int_equal(environment.length, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_process_in_exec_is_found_or_the_look_is_unsure),
        cmocka_unit_test(test_an_empty_environment_is_not_taken_for_an_exec),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
