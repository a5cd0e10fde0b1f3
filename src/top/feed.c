#include "top/feed.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/units.h"

#define PERIOD_MS 1000
#define PATIENCE_MS 5000

int feed_open(struct feed *feed, const struct instance *instance, struct error *err)
{
    *feed = (struct feed){instance, .socket = client_reach(instance, err)};
    return feed->socket < 0 ? -1 : 0;
}

void feed_close(struct feed *feed)
{
    fd_close(&feed->socket);
    json_decref(feed->host);
    free(feed->problem);
    map_clear(&feed->histories, free);
}

static void note_problem(struct feed *feed, const char *problem)
{
    free(feed->problem);
    feed->problem = xstrdup(problem);
}

static void hang_up(struct feed *feed, const struct error *err)
{
    bool gone = err->kind == ERROR_CLOSED || err->kind == ERROR_NOT_FOUND;
    note_problem(feed, gone ? "gpulotd has gone; waiting for the next" : err->text);
    fd_close(&feed->socket);
    feed->asking = false;
}

int feed_advance(struct feed *feed)
{
    int64_t since_ms = clock_steady_ms() - feed->asked_ms;
    if (feed->asking && since_ms > PATIENCE_MS)
        note_problem(feed, "gpulotd is not answering");
    if (feed->asking || (since_ms < PERIOD_MS && !feed->is_stale))
        return feed->asking ? PERIOD_MS : (int)(PERIOD_MS - since_ms);
    feed->asked_ms += since_ms;
    feed->is_stale = false;
    struct error err = {0};
    /* client_reach would block until the system daemon is up. */
    if (feed->socket < 0)
        feed->socket =
            (feed->instance->system ? client_connect : client_reach)(feed->instance, &err);
    AUTO_MESSAGE struct message request = {
        .body = json_pack("{ss ss sI si}", "op", "watch", "array", feed->array.text, "first",
                          (json_int_t)feed->first_row, "count", FEED_ROWS)};
    feed->asking = feed->socket >= 0 && client_send(feed->socket, &request, &err) == 0;
    if (!feed->asking)
        hang_up(feed, &err);
    return PERIOD_MS;
}

void feed_want_rows(struct feed *feed, const char *array, size_t first_row)
{
    if (first_row == feed->first_row && string_equal(array, feed->array.text))
        return;
    struct label label;
    STRING_COPY(label.text, array);
    feed->array = label;
    feed->first_row = first_row;
    feed->is_stale = true;
}

static int8_t *history_of(struct feed *feed, const json_t *card)
{
    const char *uuid = json_get_string(card, "uuid", "");
    int8_t *history = map_get(&feed->histories, uuid);
    if (!history) {
        history = memset(xcalloc(HISTORY_LENGTH, 1), UNKNOWN, HISTORY_LENGTH);
        map_put(&feed->histories, uuid, history);
    }
    return history;
}

void feed_receive(struct feed *feed)
{
    struct error err;
    AUTO_MESSAGE struct message reply = {0};
    if (client_receive(feed->socket, &reply, &err) < 0) {
        hang_up(feed, &err);
        return;
    }
    feed->asking = false;
    note_problem(feed, NULL);
    json_decref(feed->host);
    feed->host = TAKE(reply.body);
    /* Scrolling brings replies sooner, and must not speed up the graphs. */
    if (feed->asked_ms - feed->sampled_ms < PERIOD_MS)
        return;
    feed->sampled_ms = feed->asked_ms;
    const json_t *cards = json_object_get(feed->host, "gpus");
    for (size_t i = 0; i < json_array_size(cards); i++) {
        const json_t *card = json_array_get(cards, i);
        int8_t *history = history_of(feed, card);
        int64_t percent = json_get_integer(card, "load_percent", UNKNOWN);
        memmove(history, history + 1, HISTORY_LENGTH - 1);
        history[HISTORY_LENGTH - 1] = (int8_t)MIN(percent, 100);
    }
}

const int8_t *feed_history(struct feed *feed, const json_t *card)
{
    return history_of(feed, card);
}
