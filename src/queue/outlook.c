#include "queue/outlook.h"

#include "base/alloc.h"
#include "place/explain.h"

/* Past this many jobs ahead, a forecast costs more than it tells. */
#define FORECAST_MAX_AHEAD 500

struct pool *outlook_room(const struct turn *turn, const struct ticket *ticket)
{
    const struct ticket *reserved = turn->reservation.ticket;
    if (!reserved || !ticket_before(reserved, ticket))
        return turn->pool;
    return reservation_room(&turn->reservation, turn->pool, ticket->request, turn->now_ms);
}

/* The owner's next job, if it is another than `ticket` and waits for their limit. */
static const struct ticket *limited_before(const struct ticket *ticket)
{
    const struct lane *lane = heap_first(&ticket->account->lanes);
    const struct ticket *first = lane ? heap_first(&lane->tickets) : NULL;
    bool limited = first && ticket_before(first, ticket) && !ticket_gated(first) &&
                   ticket_over_limit(first, request_least_gpu_milli(first->request));
    return limited ? first : NULL;
}

static bool say_limit(const struct ticket *ticket, const struct ticket *first, struct text *reason)
{
    const struct account *account = ticket->account;
    text_addf(reason, "its owner holds %s GPUs, and the limit is %d",
              milli_label(account->usage.held_milli).text, (int)account->max_gpus);
    if (first)
        text_addf(reason, "; their %s is next", first->name);
    return true;
}

/* It was possible when it was accepted, so a card has been lost or changed since. */
static bool say_impossible(const struct pool *pool, const struct request *request,
                           struct text *reason)
{
    AUTO_TEXT struct text why = {0};
    if (place_could_ever(pool, request, &why))
        return false;
    AUTO_STRINGS struct strings lines = {0};
    strings_split(&lines, text_get(&why), '\n');
    AUTO_FREE char *line = strings_join(&lines, "; ");
    text_addf(reason, "it cannot run on the cards as they now are: %s", line);
    return true;
}

bool outlook_reason(const struct turn *turn, const struct ticket *ticket, struct text *reason)
{
    if (ticket_gated(ticket)) {
        text_addf(reason, "%d of its array %s running, and --max-running is %d",
                  ticket->gate->running, ticket->gate->running == 1 ? "is" : "are",
                  ticket->gate->limit);
        return true;
    }
    int64_t least_milli = request_least_gpu_milli(ticket->request);
    if (ticket_over_limit(ticket, least_milli))
        return say_limit(ticket, NULL, reason);
    if (least_milli && limited_before(ticket))
        return say_limit(ticket, limited_before(ticket), reason);

    struct pool *room = outlook_room(turn, ticket);
    AUTO_GRANT struct grant grant = {0};
    if (place(room, turn->mix, ticket->request, &grant))
        return ticket_over_limit(ticket, grant_gpu_milli(&grant)) &&
               say_limit(ticket, NULL, reason);
    if (say_impossible(turn->pool, ticket->request, reason))
        return true;
    /* A reservation is worth naming only when it is all that stands in the way. */
    bool only_reserved = room != turn->pool && place_fits(turn->pool, ticket->request);
    place_explain_wait(only_reserved ? room : turn->pool, ticket->request, reason);
    return true;
}

static int compare_tickets(const void *a, const void *b)
{
    const struct ticket *const *first = a, *const *second = b;
    return ticket_before(*second, *first) - ticket_before(*first, *second);
}

/* Counts the tickets before `ticket`, and keeps as many as `ahead` has room for. */
static size_t find_ahead(const struct queue *queue, const struct ticket *ticket,
                         const struct ticket **ahead)
{
    size_t count = 0;
    for (size_t i = 0; i < queue->account_count; i++) {
        const struct heap *lanes = &queue->accounts[i]->lanes;
        for (size_t j = 0; j < lanes->count; j++) {
            const struct heap *tickets = &((const struct lane *)lanes->items[j])->tickets;
            for (size_t k = 0; k < tickets->count; k++) {
                const struct ticket *other = (const struct ticket *)tickets->items[k];
                if (ticket_before(other, ticket) && count++ < FORECAST_MAX_AHEAD)
                    ahead[count - 1] = other;
            }
        }
    }
    return count;
}

int64_t outlook_start_ms(const struct turn *turn, const struct ticket *ticket, size_t *ahead)
{
    const struct ticket *before[FORECAST_MAX_AHEAD];
    *ahead = find_ahead(turn->queue, ticket, before);
    if (ticket == turn->reservation.ticket)
        return turn->reservation.start_ms;
    /* The forecast knows cards and time limits, and nothing of caps. */
    if (*ahead > FORECAST_MAX_AHEAD || ticket_gated(ticket) ||
        ticket_over_limit(ticket, request_least_gpu_milli(ticket->request)))
        return NEVER_MS;
    qsort(before, *ahead, sizeof *before, compare_tickets);

    AUTO_FUTURE struct future future = {0}, empty = {0};
    future_init(&future, turn->queue, turn->pool, turn->now_ms);
    future_init(&empty, turn->queue, turn->pool, turn->now_ms);
    while (future_step(&empty))
        ;
    AUTO_GRANT struct grant grant = {0};
    for (size_t i = 0; i < *ahead && future.at_ms != NEVER_MS; i++) {
        if (place_fits(empty.pool, before[i]->request) &&
            future_place(&future, before[i]->request, &grant))
            future_start(&future, before[i], &grant);
    }
    return future_place(&future, ticket->request, &grant) ? future.at_ms : NEVER_MS;
}
