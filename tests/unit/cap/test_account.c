#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "cap/account.h"
#include "sandbox.h"

#define RACERS 8
#define TURNS 20000

static const struct limit limit = {.bytes = 100, .path = "account"};

struct race {
    _Atomic int ready, held, most;
};

/* Only one of them fits at a time, so nearly every charge is a race for the last room. */
static _Noreturn void run_racer(struct race *race)
{
    struct account account;
    int problem = account_open(&account, &limit);
    for (race->ready++; race->ready < RACERS;)
        sched_yield();
    for (int turn = 0; turn < TURNS; turn++) {
        if (!account_charge(&account, 60))
            continue;
        int held = atomic_fetch_add(&race->held, 60) + 60;
        if (held > race->most)
            race->most = held;
        race->held -= 60;
        account_credit(&account, 60);
    }
    _exit(problem);
}

static void test_racers_never_pass_the_limit(void **state)
{
    (void)state;
    struct race *race =
        mmap(NULL, sizeof *race, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    for (int i = 0; i < RACERS; i++) {
        pid_t child = fork();
        assert_true(child >= 0);
        if (child == 0)
            run_racer(race);
    }
    for (int status; wait(&status) > 0;)
        assert_int_equal(status, 0);
    assert_int_equal(race->most, 60);
}

static struct account slow, quick;
static volatile bool quick_got_it;

static void overtake(int number)
{
    (void)number;
    // NOLINTBEGIN(bugprone-signal-handler): the fault is at a known place, in our own code.
    quick_got_it = account_charge(&quick, 60);
    mprotect(slow.page, 1, PROT_READ | PROT_WRITE);
    // NOLINTEND(bugprone-signal-handler)
}

/* A race seldom hits the moment between seeing room and taking it. A fault at the write does. */
static void test_one_that_is_overtaken_steps_back(void **state)
{
    (void)state;
    assert_int_equal(account_open(&slow, &limit) | account_open(&quick, &limit), 0);
    assert_int_equal(mprotect(slow.page, 1, PROT_READ), 0);
    struct sigaction before;
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = overtake}, &before);
    bool slow_got_it = account_charge(&slow, 60);
    sigaction(SIGSEGV, &before, NULL);
    assert_true(quick_got_it);
    assert_false(slow_got_it);
    assert_int_equal(account_room(&quick), 40);
    account_close(&slow);
    account_close(&quick);
}

static void test_a_slot_is_emptied_only_when_its_holder_has_gone(void **state)
{
    (void)state;
    struct account first, second, third;
    assert_int_equal(account_open(&first, &limit) | account_open(&second, &limit), 0);
    assert_true(account_charge(&first, 70));
    assert_false(account_charge(&second, 31));

    /* A new file of the same name has no locks, which must not be taken for deaths. */
    assert_int_equal(rename(limit.path, "moved"), 0);
    assert_int_equal(account_open(&third, &limit), 0);
    account_close(&third);
    assert_int_equal(account_room(&second), 30);

    assert_int_equal(rename("moved", limit.path), 0);
    account_close(&first);
    assert_true(account_charge(&second, 100));
    account_close(&second);
}

static void test_one_process_too_many_is_on_its_own(void **state)
{
    (void)state;
    static struct account accounts[511];
    for (size_t i = 0; i < ARRAY_LEN(accounts); i++)
        assert_int_equal(account_open(&accounts[i], &limit), i < 510 ? 0 : EUSERS);
    assert_true(account_charge(&accounts[509], 100));
    assert_false(account_charge(&accounts[0], 1));
    assert_true(account_charge(&accounts[510], 100));
    assert_false(account_charge(&accounts[510], 1));
    for (size_t i = 0; i < ARRAY_LEN(accounts); i++)
        account_close(&accounts[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        sandboxed_test(test_racers_never_pass_the_limit),
        sandboxed_test(test_one_that_is_overtaken_steps_back),
        sandboxed_test(test_a_slot_is_emptied_only_when_its_holder_has_gone),
        sandboxed_test(test_one_process_too_many_is_on_its_own),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
