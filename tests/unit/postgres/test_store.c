/* The store's contract, on SQLite; or with GPULOT_TEST_POSTGRES set to the URL of a scratch
 * database, on that. */
#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "postgres/schema.h"
#include "unit.h"

static struct store *store;
static char path[] = "/tmp/gpulot-store-XXXXXX";
static struct error err;

static void check(int64_t result, const char *call)
{
    if (result < 0)
        fail_msg("%s: %s", call, err.text);
}
#define OK(call) check(call, #call)

static void open_store(bool empty)
{
    const char *url = getenv("GPULOT_TEST_POSTGRES");
    if (!url) {
        OK(empty ? truncate(path, 0) : 0);
        store = store_open(path, &err);
        OK(store ? 0 : -1);
        return;
    }
    AUTO_JSON json_t *credential = postgres_parse(url, &err);
    store = postgres_connect(credential, "test", &err);
    OK(store ? 0 : -1);
    OK(empty ? postgres_script(store, "DROP SCHEMA IF EXISTS gpulot CASCADE", &err) : 0);
    OK(schema_make(store, &err));
    OK(postgres_script(store, "SELECT pg_advisory_lock(" LEADER_LOCK ")", &err));
    OK(postgres_lead(store, "box", &(enum continuity){0}, &err));
}

static void reopen(void)
{
    OK(store_sync(store, &err));
    store_close(store);
    open_store(false);
}

static int set_up(void **state)
{
    (void)state;
    open_store(true);
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    store_close(store);
    return 0;
}

static struct new_jobs plain_jobs(void)
{
    static const int no_member = NO_INDEX;
    static const struct text no_environment;
    return (struct new_jobs){.submission = {7, "name", 0, false, "{}", "{}", 1000},
                             .environment = &no_environment,
                             .indexes = &no_member,
                             .count = 1,
                             .retry_of = UNKNOWN,
                             .nonce = UNKNOWN};
}

static struct job_id add(struct new_jobs jobs)
{
    struct job_id id = {0, NO_INDEX};
    OK(store_add(store, &jobs, &id.number, &err));
    return id;
}

static struct job_id add_array(size_t count)
{
    AUTO_FREE int *indexes = xcalloc(count, sizeof *indexes);
    for (size_t i = 0; i < count; i++)
        indexes[i] = (int)i;
    struct new_jobs jobs = plain_jobs();
    jobs.indexes = indexes;
    jobs.count = count;
    return add(jobs);
}

static void finish(struct job_id id, enum job_state state, int64_t ended_ms)
{
    struct job_status status = {state, 1, ended_ms, UNKNOWN, UNKNOWN, NULL, NULL, UNKNOWN};
    OK(store_update(store, id, &status, &err));
}

static int note_id(const struct job_row *row, void *text, struct error *failure)
{
    (void)failure;
    text_addf(text, "%s ", job_id_label(row->id).text);
    return 0;
}

static void expect_ids(struct job_filter filter, const struct job_id *ids, size_t count)
{
    AUTO_TEXT struct text found = {0}, wanted = {0};
    OK(store_each(store, &filter, note_id, &found, &err));
    for (size_t i = 0; i < count; i++)
        text_addf(&wanted, "%s ", job_id_label(ids[i]).text);
    assert_string_equal(text_get(&found), text_get(&wanted));
}
#define EXPECT_IDS(filter, ...) \
    expect_ids(filter, (struct job_id[]){__VA_ARGS__}, ARRAY_LEN(((struct job_id[]){__VA_ARGS__})))

/* Quotes, a parameter's mark, bytes that are not UTF-8, and the character that stands for one. */
static const char awkward[] = "'; DROP TABLE jobs; -- ? $1 \\ \xff\xc3 \xf4\x8f\xbb\xbf \n";

static int check_awkward(const struct job_row *row, void *seen, struct error *failure)
{
    (void)failure;
    const char *texts[] = {row->submission.name, row->submission.request,
                           row->submission.spec, row->line,
                           row->status.reason,   row->status.attempt};
    for (size_t i = 0; i < ARRAY_LEN(texts); i++)
        assert_string_equal(texts[i], awkward);
    assert_int_equal(row->submission.owner, UINT32_MAX - 1);
    assert_int_equal(row->submission.priority, -1000000);
    assert_true(row->submission.foreground);
    assert_int_equal(row->submission.submitted_ms, INT64_MAX);
    assert_int_equal(row->status.state, JOB_FAILED);
    assert_int_equal(row->status.started_ms, 5);
    assert_int_equal(row->status.ended_ms, 6);
    assert_int_equal(row->status.exit_code, 0);
    assert_int_equal(row->status.signal, UNKNOWN);
    assert_int_equal(row->retried_as, UNKNOWN);
    ++*(int *)seen;
    return 0;
}

static void test_all_that_is_stored_comes_back(void **state)
{
    (void)state;
    AUTO_TEXT struct text environment = {0}, read_back = {0};
    text_add_bytes(&environment, "A=\xff\0B=2\0", 8);
    struct new_jobs jobs = plain_jobs();
    jobs.submission = (struct submission_row){UINT32_MAX - 1, awkward, -1000000, true,
                                              awkward,        awkward, INT64_MAX};
    jobs.environment = &environment;
    jobs.script = awkward;
    jobs.lines = (char *[]){(char *)awkward};
    struct job_id id = add(jobs), bare = add(plain_jobs());
    OK(store_update(store, id,
                    &(struct job_status){JOB_FAILED, 5, 6, 0, UNKNOWN, awkward, awkward, UNKNOWN},
                    &err));
    reopen();

    int seen = 0;
    struct job_filter filter = job_filter_id(id);
    OK(store_each(store, &filter, check_awkward, &seen, &err));
    assert_int_equal(seen, 1);
    AUTO_FREE char *script = NULL, *none = NULL;
    OK(store_script(store, id.number, &script, &err));
    OK(store_script(store, bare.number, &none, &err));
    assert_string_equal(script, awkward);
    assert_null(none);
    OK(store_environment(store, bare.number, &read_back, &err));
    OK(store_environment(store, id.number, &read_back, &err));
    assert_int_equal(read_back.length, environment.length);
    assert_memory_equal(read_back.data, environment.data, environment.length);
}

static void test_filters(void **state)
{
    (void)state;
    struct new_jobs others = plain_jobs();
    others.submission.owner = 8;
    struct job_id live = add(plain_jobs()), done = add(plain_jobs()), failed = add(others);
    struct job_id retried = add(plain_jobs());
    finish(done, JOB_DONE, 100);
    finish(failed, JOB_FAILED, 200);
    finish(retried, JOB_LOST, 300);
    struct new_jobs retry = plain_jobs();
    retry.retry_of = retried.number;
    struct job_id again = add(retry);

    struct job_filter filter = job_filter_all();
    EXPECT_IDS(filter, live, done, failed, retried, again);
    filter.limit = 2;
    EXPECT_IDS(filter, live, done);
    filter = job_filter_all();
    filter.live_only = true;
    EXPECT_IDS(filter, live, again);
    filter = job_filter_all();
    filter.unsuccessful_only = true;
    EXPECT_IDS(filter, failed);
    filter = job_filter_all();
    filter.ended_from_ms = 200;
    EXPECT_IDS(filter, failed, retried);
    filter.owner = 7;
    EXPECT_IDS(filter, retried);
}

struct walk {
    int next, stop_at;
};

static int step_through(const struct job_row *row, void *context, struct error *failure)
{
    struct walk *walk = context;
    assert_int_equal(row->id.index, walk->next++);
    assert_string_equal(row->submission.spec, "{}");
    AUTO_FREE char *script = NULL;
    OK(store_script(store, row->id.number, &script, &err));
    return walk->next == walk->stop_at ? error_set(failure, ERROR_BUSY, "enough") : 0;
}

static void test_a_long_array(void **state)
{
    (void)state;
    struct job_id array = add_array(3000);
    finish((struct job_id){array.number, 2999}, JOB_TIMEOUT, 9);
    int64_t in_state[JOB_STATE_COUNT];
    OK(store_tally(store, array, in_state, &err));
    assert_int_equal(in_state[JOB_QUEUED], 2999);
    assert_int_equal(in_state[JOB_TIMEOUT], 1);

    struct job_filter filter = job_filter_id(array);
    struct walk whole = {0}, stopped = {.stop_at = 700}, limited = {0};
    OK(store_each(store, &filter, step_through, &whole, &err));
    assert_int_equal(whole.next, 3000);
    assert_int_equal(store_each(store, &filter, step_through, &stopped, &err), -1);
    assert_int_equal(stopped.next, 700);
    filter.limit = 300;
    OK(store_each(store, &filter, step_through, &limited, &err));
    assert_int_equal(limited.next, 300);
}

static int check_amended(const struct job_row *row, void *seen, struct error *failure)
{
    (void)failure;
    assert_string_equal(row->submission.name, "other");
    assert_int_equal(row->submission.priority, 3);
    assert_int_equal(row->submission.owner, 7);
    ++*(int *)seen;
    return 0;
}

static void test_nonces_and_amendments(void **state)
{
    (void)state;
    struct new_jobs jobs = plain_jobs();
    jobs.nonce = INT64_MAX - 5;
    struct job_id id = add(jobs);
    int64_t number = 0;
    OK(store_find_nonce(store, 7, jobs.nonce, &number, &err));
    assert_int_equal(number, id.number);
    OK(store_find_nonce(store, 8, jobs.nonce, &number, &err));
    assert_int_equal(number, UNKNOWN);

    OK(store_amend(store, id.number, &(struct submission_row){0, "other", 3, 0, "{}", "{}", 0},
                   &err));
    int seen = 0;
    struct job_filter filter = job_filter_all();
    OK(store_each(store, &filter, check_amended, &seen, &err));
    assert_int_equal(seen, 1);
}

static void add_note(const char *key, const char *value, void *text)
{
    text_addf(text, "%s=%s;", key, value);
}

static void test_notes(void **state)
{
    (void)state;
    OK(store_kv_put(store, "topic", "kept", "old", &err));
    OK(store_kv_put(store, "topic", "kept", "new\xff", &err));
    OK(store_kv_put(store, "topic", "removed", "x", &err));
    OK(store_kv_put(store, "topic", "removed", NULL, &err));
    OK(store_kv_put(store, "other", "kept", "y", &err));
    reopen();
    AUTO_TEXT struct text notes = {0};
    OK(store_kv_each(store, "topic", add_note, &notes, &err));
    assert_string_equal(text_get(&notes), "kept=new\xff;");
}

static int count_submission(int64_t number, void *count, struct error *failure)
{
    (void)number, (void)failure;
    ++*(int *)count;
    return 1;
}

static int keep_submission(int64_t number, void *context, struct error *failure)
{
    (void)number, (void)context, (void)failure;
    return 0;
}

static void test_pruning_never_frees_a_number(void **state)
{
    (void)state;
    struct job_id half_done = add_array(2), old = add(plain_jobs()), newer = add(plain_jobs());
    struct job_id first = {half_done.number, 0}, second = {half_done.number, 1};
    finish(first, JOB_DONE, 10);
    finish(old, JOB_DONE, 20);
    finish(newer, JOB_DONE, 30);
    int forgotten = 0;
    assert_int_equal(store_prune(store, 25, 1000, 1000, keep_submission, NULL, &err), 0);
    assert_int_equal(store_prune(store, 25, 1000, 1000, count_submission, &forgotten, &err), 1);
    EXPECT_IDS(job_filter_all(), first, second, newer);
    finish(second, JOB_DONE, 40);
    assert_int_equal(store_prune(store, 0, 1, 1000, count_submission, &forgotten, &err), 1);
    EXPECT_IDS(job_filter_all(), first, second);
    assert_int_equal(store_prune(store, 50, 1000, 1000, count_submission, &forgotten, &err), 2);
    assert_int_equal(forgotten, 3);
    reopen();
    assert_int_equal(add(plain_jobs()).number, newer.number + 1);
}

static void expect_environment(struct job_id id, const char *wanted)
{
    AUTO_TEXT struct text found = {0};
    OK(store_environment(store, id.number, &found, &err));
    assert_string_equal(text_get(&found), wanted);
}

static struct job_id add_with(const char *variable)
{
    AUTO_TEXT struct text environment = {0};
    text_add(&environment, variable);
    struct new_jobs jobs = plain_jobs();
    jobs.environment = &environment;
    return add(jobs);
}

static void test_each_submission_keeps_its_environment(void **state)
{
    (void)state;
    static const char *const variables[] = {"A=1", "A=1", "A=2", "", "A=2", "A=1", "A=1"};
    struct job_id ids[ARRAY_LEN(variables)];
    for (size_t i = 0; i < ARRAY_LEN(ids); i++)
        ids[i] = add_with(variables[i]);
    for (size_t i = 0; i < ARRAY_LEN(ids); i++) {
        expect_environment(ids[i], variables[i]);
        finish(ids[i], JOB_DONE, 1);
    }
    assert_int_equal(store_prune(store, 2, 0, 1000, count_submission, &(int){0}, &err),
                     ARRAY_LEN(ids));
    struct job_id after = add_with("A=1");
    reopen();
    expect_environment(after, "A=1");
}

static void test_a_failed_call_stores_none_of_itself(void **state)
{
    (void)state;
    struct job_id before = add(plain_jobs());
    OK(store_sync(store, &err));
    struct new_jobs twice = plain_jobs();
    twice.indexes = (int[]){4, 4};
    twice.count = 2;
    int64_t number = 0;
    assert_true(store_add(store, &twice, &number, &err) < 0 || store_sync(store, &err) < 0);
    store_close(store);
    open_store(false);
    EXPECT_IDS(job_filter_all(), before);
}

static void test_skipped_numbers_are_never_given(void **state)
{
    (void)state;
    int64_t first = add(plain_jobs()).number;
    OK(store_skip_numbers(store, first + 40, &err));
    OK(store_skip_numbers(store, first + 7, &err));
    reopen();
    assert_int_equal(add(plain_jobs()).number, first + 41);
}

int main(void)
{
    static const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(test_all_that_is_stored_comes_back, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_filters, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_a_long_array, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_nonces_and_amendments, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_notes, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_skipped_numbers_are_never_given, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_pruning_never_frees_a_number, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_each_submission_keeps_its_environment, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(test_a_failed_call_stores_none_of_itself, set_up,
                                        tear_down),
    };
    close(mkstemp(path));
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    unlink(path);
    return failed;
}
