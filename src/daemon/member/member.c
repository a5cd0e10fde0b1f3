#include "daemon/member/member.h"

#include <sys/random.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "daemon/host/care.h"
#include "daemon/member/credential.h"
#include "daemon/member/line.h"
#include "daemon/member/logs.h"
#include "daemon/member/offer.h"
#include "daemon/member/part.h"
#include "daemon/member/relay.h"

/* The head learns of outsiders only from our offers, so the cards are read even with no job. */
#define READ_EVERY_MS 2000

struct arrival {
    struct message letter;
    int64_t after_reading;
    STAILQ_ENTRY(arrival) link;
};

static void drop_first_arrival(struct member *member)
{
    AUTO_FREE struct arrival *first = STAILQ_FIRST(&member->inbox);
    STAILQ_REMOVE_HEAD(&member->inbox, link);
    message_clear(&first->letter);
}

static void go_away(struct member *member, const char *reason)
{
    while (!STAILQ_EMPTY(&member->inbox))
        drop_first_arrival(member);
    if (member->epoch || !member->away_since_ms)
        member->away_since_ms = clock_steady_ms();
    member->epoch = 0;
    json_decref(TAKE(member->backlog));
    member->welcomed = false;
    STRING_COPY(member->away, reason);
}

static void on_letter(struct message *letter, void *context)
{
    struct daemon *d = context;
    struct arrival *arrival = xcalloc(1, sizeof *arrival);
    arrival->letter = *letter;
    *letter = (struct message){0};
    arrival->after_reading = letter_is(arrival->letter.body, "order") ? daemon_want_reading(d) : 1;
    STAILQ_INSERT_TAIL(&d->member->inbox, arrival, link);
}

static void on_loss(const char *reason, void *context)
{
    struct daemon *d = context;
    if (d->member->epoch || !string_equal(d->member->away, reason))
        log_notice("the cluster cannot be reached: %s", reason);
    go_away(d->member, reason);
    d->member->link_failures++;
    d->changes++;
}

int member_belong(struct daemon *d, const char *cluster_id, struct error *err)
{
    struct member *member = d->member;
    AUTO_FREE char *folder =
        cluster_id ? xasprintf("%s/logs/%s", d->instance.state_folder, cluster_id) : NULL;
    mode_t umask_before = umask(022);
    int made = folder ? folder_make(folder, d->instance.system ? 0711 : 0700, err) : 0;
    umask(umask_before);
    if (made < 0)
        return -1;
    line_free(TAKE(member->line));
    member->away_since_ms = 0;
    go_away(member, "there has been no word from it yet");
    free(member->cluster_id);
    free(member->log_folder);
    member->cluster_id = xstrdup(cluster_id);
    member->log_folder = TAKE(folder);
    if (cluster_id)
        member->line = line_new(d, on_letter, on_loss);
    d->changes++;
    return 0;
}

int member_open(struct daemon *d, struct error *err)
{
    struct member *member = d->member = xcalloc(1, sizeof *member);
    STAILQ_INIT(&member->inbox);
    TAILQ_INIT(&member->questions);
    if (getrandom(&member->ticket_base, sizeof member->ticket_base, 0) < 0)
        abort();
    AUTO_JSON json_t *credential = credential_read(&d->instance, err);
    if (!credential)
        return err->kind == ERROR_NOT_FOUND ? 0 : -1;
    return member_belong(d, json_get_string(credential, "cluster", ""), err);
}

static void report_free(void *report)
{
    json_decref(report);
}

void member_close(struct daemon *d)
{
    struct member *member = d->member;
    if (!member)
        return;
    line_free(member->line);
    go_away(member, "");
    map_clear(&member->reports, report_free);
    map_clear(&member->errands, NULL);
    free(member->cluster_id);
    free(member->log_folder);
    free(member->address);
    json_decref(member->offered);
    free(member);
}

void member_post(struct daemon *d, const char *host, json_t *letter, const struct text *attachment)
{
    AUTO_JSON json_t *owned = letter;
    if (!d->member->epoch)
        return;
    json_object_update_new(owned, json_pack("{ss sI sI}", "from", d->instance.host.name, "epoch",
                                            (json_int_t)d->member->epoch, "line",
                                            (json_int_t)d->member->line_number));
    line_send(d->member->line, host, owned, attachment);
}

static void say_hello(struct daemon *d)
{
    struct member *member = d->member;
    json_t *parts = json_array();
    AUTO_FREE void **reports = map_values(&member->reports);
    for (size_t i = 0; i < member->reports.count; i++)
        json_array_append(parts, reports[i]);
    json_decref(TAKE(member->offered));
    member_post(d, TO_HEAD,
                json_pack("{ss so so}", "kind", "hello", "offer", offer_if_new(d), "parts", parts),
                NULL);
    relay_send_all_again(d);
    member->hello_due = false;
}

/* If this fails, the head goes on keeping the drain itself. */
static void take_drain(struct daemon *d, const json_t *letter)
{
    AUTO_FREE char *reason = json_get_bytes(letter, "reason");
    AUTO_FAULT_LOG struct fault_log draft;
    fault_log_copy(&draft, &d->care->ledger);
    fault_log_drain(&draft, NULL, reason ? reason : "no reason given");
    IGNORE(care_adopt(d, &draft, NULL));
    offer_again(d);
}

static void read_letter(struct daemon *d, struct message *letter)
{
    struct member *member = d->member;
    const json_t *body = letter->body;
    if (letter_is(body, "linked")) {
        member->epoch = json_get_integer(body, "epoch", 0);
        member->line_number = json_get_integer(body, "line", 0);
        member->welcomed = false;
        json_decref(TAKE(member->backlog));
        free(member->address);
        member->address = json_get_bytes(body, "address");
        log_notice("linked to the cluster, which %s schedules",
                   json_get_string(body, "leader", ""));
        say_hello(d);
    } else if (letter_is(body, "welcome")) {
        member->welcomed = true;
    } else if (letter_is(body, "backlog")) {
        json_decref(member->backlog);
        member->backlog = json_incref(json_object_get(body, "backlog"));
    } else if (letter_is(body, "drain")) {
        take_drain(d, body);
    } else if (letter_is(body, "reply")) {
        relay_take_reply(d, letter);
    } else if (letter_is(body, "call") || letter_is(body, "hangup")) {
        server_take_letter(d->server, letter);
    } else {
        part_take_letter(d, letter);
    }
    d->changes++;
}

void member_read_letters(struct daemon *d)
{
    struct member *member = d->member;
    for (struct arrival *first; (first = STAILQ_FIRST(&member->inbox));) {
        int64_t uid = json_get_integer(json_object_get(first->letter.body, "who"), "uid", UNKNOWN);
        if (first->after_reading > d->readings_done ||
            (uid != UNKNOWN && !user_db_has_tried_name(d->user_db, (uid_t)uid, 1)))
            return;
        read_letter(d, &first->letter);
        drop_first_arrival(member);
    }
    if (member->hello_due && member->epoch)
        say_hello(d);
}

void member_flush(struct daemon *d)
{
    if (d->member->line)
        line_flush(d->member->line);
}

void member_tick(struct daemon *d)
{
    struct member *member = d->member;
    relay_tick(d);
    if (!member->cluster_id)
        return;
    line_tick(member->line);
    parts_deliver_signals(d);
    logs_prune(d);
    if (clock_steady_ms() - member->read_at_ms >= READ_EVERY_MS) {
        member->read_at_ms = clock_steady_ms();
        daemon_want_reading(d);
    }
    offer_again(d);
    d->changes++; /* for calls that have a deadline */
}
