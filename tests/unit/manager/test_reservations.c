/* Reservations as time passes. The clock begins at 1000 s. */
#include "sandbox.h"
#include "script.h"

#define ON_A "'flags': {'where': 'host = a'}"
#define BOOK_A "root reserve {" ON_A ", 'begin_ms': 1600000, 'time_s': 600, 'users': ['ann']"

static void test_scripts(void **state)
{
    (void)state;
    static const struct script scripts[] = {
        {"a job starts when its reservation begins, and others when that ends",
         "",
         {
             {BOOK_A "}", ""},
             {"bob submit {" ON_A "}", ""},
             {"ann submit {'reservation': 1}", ""},
             {"tick 599", ""},
             {"restart", ""},
             {"tick 1", "start 2 a; 2 running"},
             {"a 2 done began", "2 done"},
             {"tick 599", ""},
             {"tick 1", "start 1 a; 1 running"},
         }},
        {"a job that misses its reservation waits as an ordinary one",
         "",
         {
             {BOOK_A "}", ""},
             {"ann submit {'reservation': 1}", ""},
             {"ann submit {'reservation': 1}", ""},
             {"tick 600", "start 1 a; 1 running"},
             {"restart", "resume 1"},
             {"tick 600", "start 2 b; 2 running"},
         }},
        {"no job starts in a reservation's last moments",
         "",
         {
             {BOOK_A "}", ""},
             {"ann submit {'reservation': 1}", ""},
             {"ann submit {'reservation': 1}", ""},
             {"tick 600", "start 1 a; 1 running"},
             {"tick 599", ""},
             {"a 1 timeout began", "1 timeout"},
             {"ann show {'id': '2'}",
              "queued reservation 1 is about to end; it will then wait as an ordinary job"},
             {"tick 1", "start 2 a; 2 running"},
         }},
        {"a job must be gone, grace and all, by the end of its reservation",
         "limits: {grace: 1h}",
         {
             {BOOK_A "}", ""},
             {"ann submit {'reservation': 1, 'grace_s': 541}",
              "error: reservation 1 has too little time left for it, with its grace and any prolog "
              "and epilog"},
             {"ann submit {'reservation': 1, 'grace_s': 540}", ""},
             {"tick 600", "start 1 a; 1 running"},
         }},
        {"under order: quick, a job that is queued again is not overdue",
         "order: quick",
         {
             {"ann submit {" ON_A "}", "start 1 a; 1 running"},
             {"a 1 done began", "1 done"},
             {"tick 1000000", ""},
             {"ann submit {" ON_A "}", "start 2 a; 2 running"},
             {"ann submit {" ON_A "}", ""},
             {"tick 60", ""},
             {"ann requeue {'id': '1'}", "1 queued"},
             {"restart", "resume 2"},
             {"ann watch", "listed in order: 2 3 1"},
             {"a 2 failed began", "2 failed; start 3 a; 3 running"},
         }},
        {"a reservation's jobs come before a higher priority, and start in order",
         "",
         {
             {"root reserve {'flags': {'nodes': '2'}, 'time_s': 600, 'users': ['ann']}", ""},
             {"bob submit {'priority': 9}", ""},
             {"ann submit {'reservation': 1}", "start 2 a; 2 running"},
             {"ann submit {'reservation': 1, 'flags': {'nodes': '2'}}", ""},
             {"ann submit {'reservation': 1}", ""},
             {"ann show {'id': '4'}", "queued job 3 comes before it in reservation 1"},
             {"ann watch", "listed in order: 2 3 4 1"},
         }},
        {"a long grace and the scripts' timeouts must fit before a reservation",
         "limits: {grace: 1h}\nprolog: {command: x, timeout: 100s}",
         {
             {BOOK_A "}", ""},
             {"bob submit {'flags': {'where': 'host = a', 'time': '501s'}}", ""},
             {"bob cancel {'id': '1'}", "1 cancelled"},
             {"bob submit {'flags': {'where': 'host = a', 'time': '400s'}, 'grace_s': 101}", ""},
             {"bob cancel {'id': '2'}", "2 cancelled"},
             {"bob submit {'flags': {'where': 'host = a', 'time': '500s'}}",
              "start 3 a; 3 running"},
         }},
        {"a preemptible job is stopped in time for maintenance",
         "kill_grace: 60s",
         {
             {"root reserve {'maintenance': true, 'begin_ms': 1600000, 'time_s': 600}", ""},
             {"ann submit {'preemptible': true}", "start 1 a; 1 running"},
             {"tick 540", ""},
             {"tick 1", "1 clearing; stop 1 cancelled"},
             {"restart", "resume 1 cancelled"},
             {"a 1 cancelled began", "1 queued"},
             {"tick 658", ""},
             {"tick 1", "start 1 a; 1 running"},
         }},
        {"a request that is sent again books nothing more",
         "",
         {
             {BOOK_A ", 'nonce': 7}", ""},
             {"restart", ""},
             {BOOK_A ", 'nonce': 7, 'resent': true}", ""},
             {"root unreserve {'reservation': 2}", "error: no reservation 2"},
         }},
    };
    scripts_run(scripts, ARRAY_LEN(scripts));
}

int main(void)
{
    const struct CMUnitTest tests[] = {sandboxed_test(test_scripts)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
