/* reserve, reservations and unreserve. */
#include "cli/reserve.h"

#include <string.h>
#include <time.h>
#include <unistd.h>

#include "api/reservations.h"
#include "base/account.h"
#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/output.h"
#include "base/when.h"
#include "cli/verbs.h"
#include "launch/caller.h"
#include "request/flags.h"
#include "request/request_json.h"

static struct label local_minute(const json_t *reservation, const char *key)
{
    struct label label;
    time_t seconds = time_of(reservation, key) / 1000;
    strftime(label.text, sizeof label.text, "%F %R %Z", localtime_r(&seconds, &(struct tm){0}));
    return label;
}

/* The caller frees it. */
static char *join_member(const json_t *reservation, const char *key, const char *separator)
{
    AUTO_STRINGS struct strings items = {0};
    json_to_strings(json_object_get(reservation, key), &items);
    return strings_join(&items, separator);
}

/* "a:0,1 b:3", or for maintenance the hosts. The caller frees it. */
static char *describe_cards(const json_t *reservation)
{
    if (json_get_bool(reservation, "maintenance"))
        return join_member(reservation, "hosts", " ");
    struct text text = {0};
    const json_t *gpus = json_object_get(reservation, "gpus"), *last_host = NULL;
    for (size_t i = 0; i < json_array_size(gpus); i++) {
        const json_t *gpu = json_array_get(gpus, i);
        bool is_new_host = !json_equal(json_object_get(gpu, "host"), last_host);
        text_separate(&text, is_new_host ? " " : ",");
        text_addf(&text, "%s%s%s", is_new_host ? cell_of(gpu, "host").text : "",
                  is_new_host ? ":" : "", cell_of(gpu, "index").text);
        last_host = json_object_get(gpu, "host");
    }
    return text_take(&text);
}

/* The caller frees it. */
static char *describe_purpose(const json_t *reservation)
{
    return json_get_bool(reservation, "maintenance") ? xstrdup("maintenance")
                                                     : join_member(reservation, "users", ",");
}

/* The caller frees it. */
static char *describe_jobs_in_way(const json_t *reservation)
{
    AUTO_FREE char *ids = join_member(reservation, "jobs_in_way", ", ");
    size_t count = json_array_size(json_object_get(reservation, "jobs_in_way"));
    return count ? xasprintf("job%s %s may be in the way", plural((int64_t)count), ids)
                 : xstrdup("");
}

void reservation_print(const json_t *reservation)
{
    AUTO_FREE char *cards = describe_cards(reservation), *purpose = describe_purpose(reservation),
                   *in_way = describe_jobs_in_way(reservation);
    int64_t begin_ms = time_of(reservation, "begin"), end_ms = time_of(reservation, "end");
    AUTO_FREE char *when = begin_ms <= clock_wall_ms()
                               ? xasprintf("until %s", local_minute(reservation, "end").text)
                               : xasprintf("%s for %s", local_minute(reservation, "begin").text,
                                           age_label((end_ms - begin_ms) / 1000).text);
    print_line("Reservation %s for %s, %s: %s%s%s", cell_of(reservation, "id").text, purpose, when,
               cards, *in_way ? "; " : "", in_way);
}

static int add_users(json_t *body, const struct arguments *arguments, struct error *err)
{
    AUTO_STRINGS struct strings users = {0};
    for (size_t i = 0; i < arguments->option_count; i++) {
        if (string_equal(arguments->options[i].name, "for"))
            strings_split(&users, arguments->options[i].value, ',');
    }
    for (size_t i = 0; i < users.count; i++) {
        if (account_uid(users.items[i]) == UNKNOWN)
            return error_set(err, ERROR_INVALID, "--for: there is no user '%.80s'", users.items[i]);
    }
    return json_object_set_new(body, "users", json_from_strings(&users));
}

static int add_hosts(json_t *body, const struct arguments *arguments, struct error *err)
{
    for (size_t i = 0; i < arguments->request_count; i++) {
        if (!string_equal(arguments->request[i].name, "time"))
            return error_set(err, ERROR_INVALID,
                             "--maintenance books whole hosts, and takes no --%s",
                             arguments->request[i].name);
    }
    if (option_given(arguments, "for"))
        return error_set(err, ERROR_INVALID,
                         "--maintenance books hosts for nobody, and takes no --for");
    AUTO_STRINGS struct strings hosts = {0};
    for (size_t i = 0; i < arguments->operand_count; i++)
        strings_split(&hosts, arguments->operands[i], ',');
    return json_object_update_new(
        body, json_pack("{sb so}", "maintenance", 1, "hosts", json_from_strings(&hosts)));
}

static int read_reservation(json_t *body, const struct arguments *arguments, struct error *err)
{
    AUTO_REQUEST struct request *request = request_new();
    const char *begin = option_value(arguments, "begin");
    int64_t begin_ms = 0;
    if (request_apply_flags(request, arguments->request, arguments->request_count, err) < 0)
        return -1;
    if (!begin || !request->time_limit_s)
        return error_set(err, ERROR_INVALID, "it needs --begin WHEN and --time DURATION");
    if (when_parse(begin, clock_wall_ms(), WHEN_FUTURE, &begin_ms, err) < 0)
        return error_wrap(err, "--begin");
    json_object_update_new(body, json_pack("{sI sI so}", "begin_ms", (json_int_t)begin_ms, "time_s",
                                           (json_int_t)request->time_limit_s, "request",
                                           request_to_json(request)));
    if (option_given(arguments, "project"))
        json_object_set_new(body, "project", json_from_bytes(option_value(arguments, "project")));
    if (option_given(arguments, "maintenance"))
        return add_hosts(body, arguments, err);
    if (arguments->operand_count)
        return error_set(err, ERROR_INVALID,
                         "hosts are named only after --maintenance; --where 'host = %.80s' chooses "
                         "one for cards",
                         arguments->operands[0]);
    return add_users(body, arguments, err);
}

static int reserve(struct session *session, const struct arguments *arguments, struct error *err)
{
    AUTO_JSON json_t *body = caller_request("reserve");
    json_object_del(body, "masks");
    if (read_reservation(body, arguments, err) < 0)
        return VERB_MISUSED;
    AUTO_JSON json_t *reservation = session_ask(session, TAKE(body), err);
    if (!reservation)
        return -1;
    if (!session->instance.system && isatty(STDERR_FILENO))
        log_notice("this is your private gpulotd, so the reservation binds only your own jobs");
    if (option_given(arguments, "json"))
        print_json(reservation);
    else
        print_line("%s", cell_of(reservation, "id").text);
    return 0;
}

static void print_table(const json_t *reservations)
{
    static const char *const heading[] = {"ID", "BEGIN", "END", "FOR", "GPUS"};
    struct table table = {.columns = ARRAY_LEN(heading), .whole = true};
    table_add_all(&table, heading);
    for (size_t i = 0; i < json_array_size(reservations); i++) {
        const json_t *reservation = json_array_get(reservations, i);
        AUTO_FREE char *cards = describe_cards(reservation),
                       *purpose = describe_purpose(reservation),
                       *in_way = describe_jobs_in_way(reservation);
        table_add(&table, "%s", cell_of(reservation, "id").text);
        table_add(&table, "%s", local_minute(reservation, "begin").text);
        table_add(&table, "%s", local_minute(reservation, "end").text);
        table_add(&table, "%s", purpose);
        table_add(&table, "%s%s%s", cards, *in_way ? "; " : "", in_way);
    }
    table_print(&table);
}

static int reservations(struct session *session, const struct arguments *arguments,
                        struct error *err)
{
    AUTO_JSON json_t *report = reservations_fetch(session, err);
    if (!report)
        return -1;
    if (option_given(arguments, "json"))
        print_json(report);
    else
        print_table(json_object_get(report, "reservations"));
    return 0;
}

static int unreserve(struct session *session, const struct arguments *arguments, struct error *err)
{
    int status = 0;
    for (char *const *word = arguments->operands; *word; word++) {
        int64_t id = 0;
        AUTO_JSON json_t *reply =
            integer_parse(*word, 1, INT64_MAX, &id, err) < 0
                ? NULL
                : session_ask(
                      session,
                      json_pack("{ss sI}", "op", "unreserve", "reservation", (json_int_t)id), err);
        if (!reply)
            log_notice("%s", err->text);
        status = status || !reply;
    }
    return status;
}

static const struct flag_rule reserve_options[] = {
    {"begin", "WHEN", "such as now, 22:00, fri 14:00 or +2h"},
    {"for", "USER,...", "who may use it besides you"},
    {"project", "NAME", "whose limit it counts against, if you are in several"},
    {"maintenance", NULL, "book the HOSTs, or all of them, for nobody"},
    {0},
};

const struct verb verb_reserve = {
    .name = "reserve",
    .synopsis = "--begin WHEN --time DURATION [FLAG...] [HOST...]",
    .summary = "book cards for a time, or hosts for maintenance",
    .details = "A job enters by --reservation ID, and is ended with it. Other jobs use the cards\n"
               "only if their --time ends them first, or if they are --preemptible. A reservation\n"
               "is of whole cards, so it takes no shares, CPUs, RAM or compute mode.\n",
    .examples = "  gpulot reserve --gpus 2 --begin 'fri 14:00' --time 2h\n"
                "  gpulot reserve --begin +7d --time 4h --maintenance\n",
    .syntax = {{reserve_options, json_option},
               .request_flags = request_flag_at,
               .max_operands = SIZE_MAX},
    .perform = reserve,
};

const struct verb verb_reservations = {
    .name = "reservations",
    .synopsis = "[--json]",
    .summary = "list the reservations that have not ended",
    .examples = "  gpulot reservations\n",
    .syntax = {.options = {json_option}},
    .perform = reservations,
};

const struct verb verb_unreserve = {
    .name = "unreserve",
    .synopsis = "ID...",
    .summary = "remove reservations",
    .details = "Their running jobs go on, and their waiting ones wait as ordinary jobs.\n",
    .examples = "  gpulot unreserve 3\n",
    .syntax = {.min_operands = 1, SIZE_MAX, "a reservation's id"},
    .perform = unreserve,
};
