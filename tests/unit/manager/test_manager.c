#include "sandbox.h"
#include "script.h"

#define ON_A "'flags': {'pin': 'GPU-a'}"
#define ON_BOTH "'flags': {'nodes': '2'}"

static void test_the_queue(void **state)
{
    (void)state;
    static const struct script scripts[] = {
        {"a job waits for a card, and takes it when that is free",
         "",
         {
             {"ann submit", "start 1 a; 1 running"},
             {"ann submit", "start 2 b; 2 running"},
             {"ann submit", ""},
             {"ann status", "listed in order: 1 2 3"},
             {"b 2 clearing", "2 clearing"},
             {"b 2 done began", "2 done; start 3 b; 3 running"},
         }},
        {"watch lists the running jobs first, and each job once",
         "",
         {
             {"ann submit {'held': true}", ""},
             {"ann submit", "start 2 a; 2 running"},
             {"ann watch", "listed in order: 2 1"},
         }},
        {"a higher priority goes first",
         "",
         {
             {"ann submit {" ON_A "}", "start 1 a; 1 running"},
             {"ann submit {" ON_A "}", ""},
             {"ann submit {" ON_A ", 'priority': 5}", ""},
             {"a 1 done began", "1 done; start 3 a; 3 running"},
         }},
        {"who has used less goes first, even after a restart",
         "",
         {
             {"ann submit {" ON_A "}", "start 1 a; 1 running"},
             {"tick 3600", ""},
             {"a 1 done began", "1 done"},
             {"root submit {" ON_A "}", "start 2 a; 2 running"},
             {"ann submit {" ON_A "}", ""},
             {"bob submit {" ON_A "}", ""},
             {"tick 1", ""},
             {"restart", "resume 2"},
             {"a 2 done began", "2 done; start 4 a; 4 running"},
         }},
        {"an array keeps to its throttle",
         "",
         {
             {"ann submit {'array': '1-2', 'max_running': 1}", "start 1.1 a; 1.1 running"},
             {"a 1.1 done began", "1.1 done; start 1.2 a; 1.2 running"},
         }},
        {"suspended clients are passed over with no wait for a tick",
         "",
         {
             {"ann submit {" ON_A "}", "start 1 a; 1 running"},
             {"ann run {" ON_A "}", ""},
             {"ann run {" ON_A "}", ""},
             {"ann run {" ON_A "}", ""},
             {"ann submit {" ON_A "}", ""},
             {"clients stop", ""},
             {"a 1 done began", "1 done; start 5 a; 5 running"},
         }},
        {"a job waits for its time",
         "",
         {
             {"ann submit {'not_before_ms': 1060000}", ""},
             {"tick 59", ""},
             {"restart", ""},
             {"tick 1", "start 1 a; 1 running"},
         }},
        {"a failure to start pauses the queue until the next tick",
         "",
         {
             {"start fails", ""},
             {"ann submit", ""},
             {"ann show {'id': '1'}", "queued no job can be started: no launcher"},
             {"tick 1", "start 1 a; 1 running"},
         }},
        {"old jobs leave the history with their logs",
         "history: {keep: 1h}",
         {
             {"ann submit", "start 1 a; 1 running"},
             {"a 1 done began", "1 done"},
             {"tick 3000", ""},
             {"tick 700", "remove log 1"},
             {"ann show {'id': '1'}", "error: no job 1"},
         }},
    };
    scripts_run(scripts, ARRAY_LEN(scripts));
}

static void test_rights_and_limits(void **state)
{
    (void)state;
    static const struct script scripts[] = {
        {"only the owner or an administrator cancels",
         "",
         {
             {"ann submit", "start 1 a; 1 running"},
             {"bob cancel {'id': '1'}",
              "error: job 1 belongs to ann; only they or an administrator may cancel it"},
             {"root cancel {'id': '1'}", "1 clearing; stop 1 cancelled"},
         }},
        {"an administrator's hold binds the owner, across a restart",
         "",
         {
             {"ann submit {'held': true}", ""},
             {"root hold {'id': '1'}", "1 held"},
             {"ann hold {'id': '1'}", ""},
             {"restart", ""},
             {"ann show {'id': '1'}",
              "held held by root; an administrator's 'gpulot release 1' lets it go"},
             {"ann release {'id': '1'}",
              "error: job 1 was held by root; only an administrator may release it"},
             {"root release {'id': '1'}", "1 queued; start 1 a; 1 running"},
         }},
        {"a limit on cards makes a user's job wait, and nobody else's",
         "user_limits: {ann: {gpus: 1}}",
         {
             {"ann submit", "start 1 a; 1 running"},
             {"ann submit", ""},
             {"bob submit", "start 3 b; 3 running"},
             {"ann submit {" ON_BOTH "}", "error: it asks for 2 GPUs, and the limit for ann is 1"},
         }},
        {"a user with no name yet does not escape the limits",
         "user_limits: {eve: {gpus: 1}}",
         {
             {"eve submit",
              "error: the user database has yet to answer for uid 3, so its limits are unknown"},
             {"names", ""},
             {"eve submit", "start 1 a; 1 running"},
             {"eve submit", ""},
         }},
    };
    scripts_run(scripts, ARRAY_LEN(scripts));
}

static void test_dependencies_and_wait(void **state)
{
    (void)state;
    static const struct script scripts[] = {
        {"success releases one dependent and cancels the other",
         "",
         {
             {"ann submit", "start 1 a; 1 running"},
             {"ann submit {'after': [['ok', '1']]}", ""},
             {"ann submit {'after': [['failed', '1']]}", ""},
             {"a 1 done began", "1 done; 3 cancelled; start 2 a; 2 running"},
         }},
        {"a failure cancels a whole chain, after a restart too",
         "",
         {
             {"ann submit", "start 1 a; 1 running"},
             {"ann submit {'after': [['ok', '1']]}", ""},
             {"ann submit {'after': [['ok', '2']]}", ""},
             {"restart", "resume 1"},
             {"a 1 failed began", "1 failed; 2 cancelled; 3 cancelled"},
         }},
        {"wait is answered by the last end of an array",
         "",
         {
             {"ann submit {'array': '1-2'}", "start 1.1 a; 1.1 running; start 1.2 b; 1.2 running"},
             {"ann wait {'ids': ['1']}", ""},
             {"a 1.1 failed began", "1.1 failed"},
             {"b 1.2 done began", "1.2 done; wait: unsuccessful"},
         }},
        {"a requeue is no end",
         "",
         {
             {"ann submit {'requeue': true}", "start 1 a; 1 running"},
             {"ann wait {'ids': ['1']}", ""},
             {"a 1 queued began card_failed Xid", "1 queued; start 1 a; 1 running"},
             {"a 1 done began", "1 done; wait: successful"},
         }},
        {"a client that has gone is not answered",
         "",
         {
             {"ann submit", "start 1 a; 1 running"},
             {"ann wait {'ids': ['1']}", ""},
             {"hangup", ""},
             {"a 1 done began", "1 done"},
         }},
    };
    scripts_run(scripts, ARRAY_LEN(scripts));
}

static void test_an_attempt_on_one_host(void **state)
{
    (void)state;
    static const struct script scripts[] = {
        {"a cancelled job keeps its card until its host has ended it",
         "",
         {
             {"ann submit {" ON_A "}", "start 1 a; 1 running"},
             {"ann submit {" ON_A "}", ""},
             {"ann cancel {'id': '1'}", "1 clearing; stop 1 cancelled"},
             {"ann cancel {'id': '1'}", ""},
             {"restart", "resume 1 cancelled"},
             {"a 1 cancelled began", "1 cancelled; start 2 a; 2 running"},
         }},
        {"a cancel overtakes a requeue",
         "",
         {
             {"ann submit {'requeue': true}", "start 1 a; 1 running"},
             {"a 1 clearing card_failed Xid", "1 clearing"},
             {"ann cancel {'id': '1'}", "stop 1 cancelled"},
             {"a 1 queued began card_failed Xid", "1 cancelled"},
             {"ann show {'id': '1'}", "cancelled cancelled by ann"},
         }},
        {"so does a cancel of a job that was being ended for its share",
         "",
         {
             {"ann submit {'requeue': true}", "start 1 a; 1 running"},
             {"a 1 clearing overrun large", "1 clearing"},
             {"ann cancel {'id': '1'}", "stop 1 cancelled"},
             {"restart", "resume 1 cancelled"},
             {"a 1 queued began gone", "1 cancelled"},
         }},
        {"a job that began does not run twice unless it asked to",
         "",
         {
             {"ann submit", "start 1 a; 1 running"},
             {"a 1 queued", "1 queued; start 1 a; 1 running"},
             {"a 1 queued began", "1 lost"},
         }},
        {"a job that may not wait is not queued again",
         "",
         {
             {"ann submit {'no_wait': true}", "start 1 a; 1 running"},
             {"a 1 queued busy", "1 cancelled"},
             {"ann show {'id': '1'}", "cancelled no room: busy"},
         }},
        {"a host that refuses a job is not tried again",
         "",
         {
             {"ann submit", "start 1 a; 1 running"},
             {"a 1 queued refused nobody", "1 queued; start 1 b; 1 running"},
             {"b 1 queued refused nobody", "1 queued; 1 failed"},
         }},
        {"a signal goes only to a job that runs",
         "",
         {
             {"ann submit {'held': true}", ""},
             {"ann signal {'id': '1', 'signal': 10}", "error: job 1 is not running"},
             {"ann release {'id': '1'}", "1 queued; start 1 a; 1 running"},
             {"ann signal {'id': '1', 'signal': 10}", "signal 1 10"},
         }},
        {"a foreground job that waits goes with its client",
         "",
         {
             {"ann submit {" ON_A "}", "start 1 a; 1 running"},
             {"ann run {" ON_A "}", ""},
             {"hangup", "2 cancelled"},
         }},
    };
    scripts_run(scripts, ARRAY_LEN(scripts));
}

static void test_an_attempt_on_two_hosts(void **state)
{
    (void)state;
    static const struct script scripts[] = {
        {"it begins when both are ready, and ends when both have",
         "",
         {
             {"ann submit {" ON_BOTH "}", "start 1 a b; 1 running"},
             {"a 1 running ready", ""},
             {"restart", "resume 1"},
             {"b 1 running ready", "proceed 1"},
             {"b 1 running ready", ""},
             {"a 1 done began", ""},
             {"b 1 done began", "1 done"},
         }},
        {"the first bad end decides, and stops the other host",
         "",
         {
             {"ann submit {" ON_BOTH "}", "start 1 a b; 1 running"},
             {"b 1 failed began crashed", "1 clearing; stop 1 peer_ended"},
             {"restart", "resume 1 peer_ended"},
             {"a 1 cancelled began", "1 failed"},
             {"ann show {'id': '1'}", "failed on b: crashed"},
         }},
        {"a job that is led from its first host ends with that one",
         "",
         {
             {"ann submit {" ON_BOTH ", 'ends_with_rank0': true}", "start 1 a b; 1 running"},
             {"a 1 done began", "1 clearing; stop 1 peer_ended"},
             {"b 1 cancelled began", "1 done"},
         }},
        {"one host gives it back before it has begun anywhere",
         "",
         {
             {"ann submit {" ON_BOTH "}", "start 1 a b; 1 running"},
             {"b 1 queued busy", "1 clearing; stop 1 peer_ended"},
             {"a 1 running ready", ""},
             {"a 1 queued", "1 queued; start 1 a b; 1 running"},
         }},
        {"one host gives it back after it has begun on the other",
         "",
         {
             {"ann submit {" ON_BOTH "}", "start 1 a b; 1 running"},
             {"b 1 queued busy", "1 clearing; stop 1 peer_ended"},
             {"a 1 cancelled began", "1 lost"},
         }},
    };
    scripts_run(scripts, ARRAY_LEN(scripts));
}

static void test_a_store_that_refuses(void **state)
{
    (void)state;
    static const struct script scripts[] = {
        {"a grant that cannot be stored is not made",
         "",
         {
             {"ann submit {'not_before_ms': 1001000}", ""},
             {"store fails", ""},
             {"tick 1", "start 1 a; abandon 1"},
             {"store works", ""},
             {"tick 1", "start 1 a; 1 running"},
         }},
        {"an end that cannot be stored frees no card",
         "",
         {
             {"ann submit {" ON_A "}", "start 1 a; 1 running"},
             {"ann submit {" ON_A "}", ""},
             {"store fails", ""},
             {"a 1 done began", "report refused"},
             {"store works", ""},
             {"a 1 done began", "1 done; start 2 a; 2 running"},
         }},
        {"a running job can still be cancelled",
         "",
         {
             {"ann submit", "start 1 a; 1 running"},
             {"store fails", ""},
             {"ann cancel {'id': '1'}", "1 clearing; stop 1 cancelled"},
         }},
    };
    scripts_run(scripts, ARRAY_LEN(scripts));
}

#define MAY_HAVE_RUN "held the store was restored from an earlier copy, and it may have run since"

static void test_a_restored_store(void **state)
{
    (void)state;
    static const struct script scripts[] = {
        {"a waiting job is held and says why, until it is released",
         "",
         {
             {"ann submit {'not_before_ms': 1060000}", ""},
             {"restored", "1 held"},
             {"tick 60", ""},
             {"ann hold {'id': '1'}", "1 held"},
             {"restart", ""},
             {"ann show {'id': '1'}",
              MAY_HAVE_RUN ", so it is held; 'gpulot release 1' lets it go"},
             {"ann release {'id': '1'}", "1 queued; start 1 a; 1 running"},
         }},
        {"proof that nothing ran lifts only the holds that nobody asked for",
         "",
         {
             {"ann submit {'not_before_ms': 1060000, 'array': '1-3'}", ""},
             {"ann hold {'id': '1.1'}", "1.1 held"},
             {"restored", "1.1 held; 1.2 held; 1.3 held"},
             {"ann hold {'id': '1.2'}", "1.2 held"},
             {"restart", ""},
             {"proven", "1.3 queued"},
         }},
        {"an administrator's hold stays theirs",
         "",
         {
             {"ann submit {'held': true, 'array': '1-2'}", ""},
             {"root hold {'id': '1.2'}", "1.2 held"},
             {"restored", "1.1 held; 1.2 held"},
             {"ann release {'id': '1.2'}",
              "error: job 1.2 was held by root; only an administrator may release it"},
             {"ann release {'id': '1.1'}", "1.1 queued; start 1.1 a; 1.1 running"},
         }},
        {"an attempt that no host has is not made again",
         "",
         {
             {"ann submit {'requeue': true}", "start 1 a; 1 running"},
             {"restored", "resume 1"},
             {"restart", "resume 1"},
             {"a 1 queued began", "1 lost"},
         }},
        {"an attempt that goes on can be requeued as before",
         "",
         {
             {"ann submit {'requeue': true}", "start 1 a; 1 running"},
             {"restored", "resume 1"},
             {"a 1 running began", ""},
             {"a 1 queued began", "1 queued; start 1 a; 1 running"},
         }},
    };
    scripts_run(scripts, ARRAY_LEN(scripts));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        sandboxed_test(test_the_queue),
        sandboxed_test(test_rights_and_limits),
        sandboxed_test(test_dependencies_and_wait),
        sandboxed_test(test_an_attempt_on_one_host),
        sandboxed_test(test_an_attempt_on_two_hosts),
        sandboxed_test(test_a_store_that_refuses),
        sandboxed_test(test_a_restored_store),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
