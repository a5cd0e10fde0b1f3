/* Our client against our server. */
#include <sys/stat.h>

#include "fixture.h"

static Echo__Note note_of(int64_t number, size_t size)
{
    static uint8_t body[GRPC_MAX_MESSAGE_BYTES + 1];
    for (size_t i = 0; i < size; i++)
        body[i] = (uint8_t)(i % 251);
    Echo__Note note = ECHO__NOTE__INIT;
    note.number = number;
    note.body = (ProtobufCBinaryData){size, body};
    return note;
}

static void start_stream(struct fixture *fixture, struct outcome *outcome)
{
    int holds = fixture->holds;
    start_call(fixture, (struct grpc_plan){.path = "/echo/Hold", .on_update = note_update},
               outcome);
    RUN_UNTIL(fixture, fixture->holds > holds);
}

static void test_messages_up_to_the_limit_come_back_whole(void **state)
{
    /* A body's tag and length take five bytes at the largest size. */
    static const size_t sizes[] = {0, 1, 16384, 65535, GRPC_MAX_MESSAGE_BYTES - 5};
    for (size_t i = 0; i < ARRAY_LEN(sizes); i++) {
        Echo__Note note = note_of(0, sizes[i]);
        struct outcome outcome =
            make_call(*state, (struct grpc_plan){.path = "/echo/Same", .request = &note.base});
        assert_int_equal(outcome.status.code, GRPC_OK);
        assert_int_equal(outcome.body_hash, bytes_hash(note.body.data, sizes[i]));
    }
}

static void test_failures_say_why(void **state)
{
    Echo__Note big = note_of(0, GRPC_MAX_MESSAGE_BYTES - 4);
    const struct {
        struct grpc_plan plan;
        enum grpc_code code;
        const char *text;
    } cases[] = {
        {{.path = "/echo/Refuse"}, GRPC_NOT_FOUND, "no card at 100%\n\xc3\xa9"},
        {{.path = "/echo/Other"}, GRPC_UNIMPLEMENTED, "unknown method '/echo/Other'"},
        {{.path = "/echo/Same", .request = &big.base}, GRPC_RESOURCE_EXHAUSTED, "4194305 bytes"},
        {{.path = "/echo/Same", .socket_path = "/nonexistent/socket"},
         GRPC_UNAVAILABLE,
         "cannot connect to /nonexistent/socket: No such file"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct outcome outcome = make_call(*state, cases[i].plan);
        assert_contains(outcome.status.text, cases[i].text);
        assert_int_equal(outcome.status.code, cases[i].code);
        assert_int_equal(outcome.updates, 0);
    }
}

static void test_a_call_may_be_answered_later_while_others_are_served(void **state)
{
    struct fixture *fixture = *state;
    struct outcome slow;
    start_call(fixture, (struct grpc_plan){.path = "/echo/Hold"}, &slow);
    RUN_UNTIL(fixture, fixture->held);
    assert_int_equal(make_call(fixture, (struct grpc_plan){.path = "/echo/Same"}).updates, 1);

    Echo__Note note = note_of(7, 0);
    grpc_call_reply(fixture->held, &note.base);
    RUN_UNTIL(fixture, slow.done);
    assert_int_equal(slow.number, 7);
    assert_int_equal(fixture->cancels, 0);
}

static void test_one_reply_is_expected_unless_it_is_a_stream(void **state)
{
    struct fixture *fixture = *state;
    for (int replies = 0; replies <= 2; replies += 2) {
        struct outcome outcome;
        start_call(fixture, (struct grpc_plan){.path = "/echo/Hold"}, &outcome);
        RUN_UNTIL(fixture, fixture->held);
        for (int i = 0; i < replies; i++)
            grpc_call_update(fixture->held, NULL);
        grpc_call_finish(TAKE(fixture->held), &(struct grpc_status){GRPC_OK, ""});
        RUN_UNTIL(fixture, outcome.done);
        assert_int_equal(outcome.status.code, GRPC_INTERNAL);
        assert_int_equal(outcome.updates, 0);
    }
}

static void test_every_watcher_gets_each_update(void **state)
{
    struct fixture *fixture = *state;
    struct outcome first, second;
    start_stream(fixture, &first);
    start_stream(fixture, &second);
    for (int number = 1; number <= 3; number++) {
        Echo__Note note = note_of(number, 0);
        assert_int_equal(grpc_server_update(fixture->server, "/echo/Hold", &note.base), 2);
        RUN_UNTIL(fixture, first.number == number && second.number == number);
    }
    assert_int_equal(grpc_server_update(fixture->server, "/echo/Same", NULL), 0);

    grpc_call_finish(fixture->held, &(struct grpc_status){GRPC_ABORTED, "enough"});
    RUN_UNTIL(fixture, second.done);
    assert_int_equal(second.updates, 3);
    assert_string_equal(second.status.text, "enough");

    grpc_server_free(TAKE(fixture->server));
    assert_int_equal(fixture->cancels, 1);
    RUN_UNTIL(fixture, first.done);
    assert_int_equal(first.status.code, GRPC_UNAVAILABLE);
}

static void test_a_slow_reader_skips_to_the_newest(void **state)
{
    struct fixture *fixture = *state;
    struct outcome outcome;
    start_stream(fixture, &outcome);
    Echo__Note note = note_of(0, 1 << 20);
    for (note.number = 1; note.number <= 50; note.number++)
        grpc_call_update(fixture->held, &note.base);
    grpc_call_finish(fixture->held, &(struct grpc_status){GRPC_OK, ""});
    RUN_UNTIL(fixture, outcome.done);
    assert_int_equal(outcome.status.code, GRPC_OK);
    assert_int_equal(outcome.updates, 2);
    assert_int_equal(outcome.number, 50);
}

static void test_an_update_over_the_limit_ends_the_call_at_both_ends(void **state)
{
    struct fixture *fixture = *state;
    struct outcome outcome;
    start_stream(fixture, &outcome);
    Echo__Note note = note_of(0, GRPC_MAX_MESSAGE_BYTES);
    grpc_call_update(fixture->held, &note.base);
    assert_int_equal(fixture->cancels, 0);
    RUN_UNTIL(fixture, outcome.done);
    assert_int_equal(outcome.status.code, GRPC_RESOURCE_EXHAUSTED);
    assert_int_equal(fixture->cancelled.code, GRPC_RESOURCE_EXHAUSTED);
    assert_int_equal(fixture->cancels, 1);
}

static void cancel_at_once(const void *message, void *context)
{
    note_update(message, context);
    grpc_client_cancel(((struct outcome *)context)->call);
}

static void test_a_client_may_cancel_from_its_own_callback(void **state)
{
    struct fixture *fixture = *state;
    struct outcome outcome;
    start_call(fixture, (struct grpc_plan){.path = "/echo/Hold", .on_update = cancel_at_once},
               &outcome);
    RUN_UNTIL(fixture, fixture->held);
    grpc_call_update(fixture->held, NULL);
    grpc_call_update(fixture->held, NULL);
    RUN_UNTIL(fixture, fixture->cancels);
    assert_int_equal(fixture->cancelled.code, GRPC_CANCELLED);
    assert_int_equal(outcome.updates, 1);
    assert_false(outcome.done);
}

static void test_a_client_keeps_its_deadline_with_a_silent_server(void **state)
{
    struct fixture *fixture = *state;
    struct event_base *never_run = event_base_new();
    AUTO_FREE char *path = xasprintf("%s/silent", fixture->folder);
    struct grpc_server *silent = grpc_server_new(never_run, path, echo_methods, NULL, NULL);
    struct outcome outcome = make_call(
        fixture, (struct grpc_plan){.socket_path = path, .path = "/echo/Same", .timeout_ms = 20});
    assert_int_equal(outcome.status.code, GRPC_DEADLINE_EXCEEDED);
    grpc_server_free(silent);
    event_base_free(never_run);
}

static void test_a_last_reply_leaves_before_the_server_does(void **state)
{
    struct fixture *fixture = *state;
    struct outcome outcome;
    start_call(fixture, (struct grpc_plan){.path = "/echo/Hold"}, &outcome);
    RUN_UNTIL(fixture, fixture->held);
    grpc_call_reply(fixture->held, NULL);
    grpc_server_free(TAKE(fixture->server));
    RUN_UNTIL(fixture, outcome.done);
    assert_int_equal(outcome.status.code, GRPC_OK);
}

static void test_the_socket_is_private_and_its_newest_server_keeps_it(void **state)
{
    struct fixture *fixture = *state;
    struct grpc_server *old = fixture->server;
    fixture->server =
        grpc_server_new(fixture->base, fixture->socket_path, echo_methods, fixture, NULL);
    grpc_server_free(old);
    struct stat file;
    assert_int_equal(stat(fixture->socket_path, &file), 0);
    assert_int_equal(file.st_mode & 077, 0);
    assert_int_equal(make_call(fixture, (struct grpc_plan){.path = "/echo/Same"}).updates, 1);
}

static void test_bad_socket_paths_are_named(void **state)
{
    struct fixture *fixture = *state;
    struct error err = {0};
    assert_null(grpc_server_new(fixture->base, fixture->folder, echo_methods, NULL, &err));
    assert_contains(err.text, "cannot listen at /tmp/gpulot-grpc-");
    AUTO_FREE char *too_long = xasprintf("%s/%0100d", fixture->folder, 0);
    assert_null(grpc_server_new(fixture->base, too_long, echo_methods, NULL, &err));
    assert_contains(err.text, "1 to 107 bytes");
}

static void test_connections_beyond_the_limit_wait_their_turn(void **state)
{
    struct fixture *fixture = *state;
    static struct outcome held[GRPC_MAX_CONNECTIONS];
    for (size_t i = 0; i < ARRAY_LEN(held); i++)
        start_stream(fixture, &held[i]);
    struct outcome late =
        make_call(fixture, (struct grpc_plan){.path = "/echo/Same", .timeout_ms = 50});
    assert_int_equal(late.status.code, GRPC_DEADLINE_EXCEEDED);

    start_call(fixture, (struct grpc_plan){.path = "/echo/Same"}, &late);
    for (size_t i = 0; i < ARRAY_LEN(held); i++)
        grpc_client_cancel(held[i].call);
    RUN_UNTIL(fixture, late.done);
    assert_int_equal(late.status.code, GRPC_OK);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(test_messages_up_to_the_limit_come_back_whole),
        FIXTURE_TEST(test_failures_say_why),
        FIXTURE_TEST(test_a_call_may_be_answered_later_while_others_are_served),
        FIXTURE_TEST(test_one_reply_is_expected_unless_it_is_a_stream),
        FIXTURE_TEST(test_every_watcher_gets_each_update),
        FIXTURE_TEST(test_a_slow_reader_skips_to_the_newest),
        FIXTURE_TEST(test_an_update_over_the_limit_ends_the_call_at_both_ends),
        FIXTURE_TEST(test_a_client_may_cancel_from_its_own_callback),
        FIXTURE_TEST(test_a_client_keeps_its_deadline_with_a_silent_server),
        FIXTURE_TEST(test_a_last_reply_leaves_before_the_server_does),
        FIXTURE_TEST(test_the_socket_is_private_and_its_newest_server_keeps_it),
        FIXTURE_TEST(test_bad_socket_paths_are_named),
        FIXTURE_TEST(test_connections_beyond_the_limit_wait_their_turn),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
