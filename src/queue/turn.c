#include "queue/turn.h"

#include "base/alloc.h"

/* The state of one turn that its caller has no use for. */
struct walk {
    struct turn *turn;
    struct lane **passed; /* taken out of their accounts until the turn ends */
    size_t passed_count;
    const struct ticket *blocked; /* may deserve the reservation, if anyone comes after it */
};

enum outcome { STARTED, PASSED, STOPPED };

bool ticket_over_limit(const struct ticket *ticket, int64_t gpu_milli)
{
    const struct account *account = ticket->account;
    return gpu_milli && account->max_gpus != UNKNOWN &&
           account->usage.held_milli + gpu_milli > account->max_gpus * WHOLE_MILLI;
}

int64_t request_least_gpu_milli(const struct request *request)
{
    int64_t milli = 0;
    for (size_t i = 0; i < request->group_count; i++) {
        const struct task_group *group = &request->groups[i];
        milli += (int64_t)group->count * group->gpus *
                 (card_needs_share(&group->cards) ? 1 : WHOLE_MILLI);
    }
    return milli;
}

static struct ticket *next_ticket(const struct queue *queue, size_t *account_index)
{
    struct ticket *best = NULL;
    for (size_t i = 0; i < queue->account_count; i++) {
        const struct lane *lane = heap_first(&queue->accounts[i]->lanes);
        struct ticket *ticket = lane ? heap_first(&lane->tickets) : NULL;
        if (ticket && (!best || ticket_before(ticket, best))) {
            best = ticket;
            *account_index = i;
        }
    }
    return best;
}

static void reserve_for_blocked(struct walk *walk)
{
    struct turn *turn = walk->turn;
    if (walk->blocked && !turn->reservation.ticket)
        reservation_make(&turn->reservation, turn->queue, turn->pool, walk->blocked, turn->now_ms);
    walk->blocked = NULL;
}

static enum outcome try_ticket(struct walk *walk, struct ticket *ticket, bool *at_limit)
{
    struct turn *turn = walk->turn;
    if (ticket_gated(ticket))
        return PASSED;
    /* Once a job waits for its owner's limit, so do their later ones: else those would starve it.
     */
    int64_t least_milli = request_least_gpu_milli(ticket->request);
    *at_limit = *at_limit || ticket_over_limit(ticket, least_milli);
    if (*at_limit && least_milli)
        return PASSED;

    reserve_for_blocked(walk);
    struct pool *room =
        reservation_room(&turn->reservation, turn->pool, ticket->request, turn->now_ms);
    AUTO_GRANT struct grant grant = {0};
    if (!place(room, turn->mix, ticket->request, &grant)) {
        walk->blocked = ticket;
        return PASSED;
    }
    if (ticket_over_limit(ticket, grant_gpu_milli(&grant))) {
        *at_limit = true;
        return PASSED;
    }
    if (!turn->start)
        return PASSED;
    if (!turn->start(ticket, &grant, turn->context))
        return STOPPED;
    queue_start(turn->queue, ticket, &grant, turn->now_ms);
    pool_charge(turn->pool, &ticket->grant, ticket->name);
    if (turn->reservation.ticket)
        pool_charge(turn->reservation.spare, &ticket->grant, ticket->name);
    return STARTED;
}

bool turn_take(struct turn *turn)
{
    struct queue *queue = turn->queue;
    queue_advance(queue, turn->now_ms);
    AUTO_FREE bool *at_limit = xcalloc(queue->account_count, sizeof *at_limit);
    struct walk walk = {.turn = turn};
    size_t account = 0;
    struct ticket *ticket;
    while ((ticket = next_ticket(queue, &account)) && walk.passed_count < turn->depth) {
        enum outcome outcome = try_ticket(&walk, ticket, &at_limit[account]);
        if (outcome == STOPPED || (!turn->start && turn->reservation.ticket))
            break;
        if (outcome == PASSED) {
            heap_remove(&ticket->account->lanes, &ticket->lane->item);
            *ARRAY_PUSH(walk.passed, walk.passed_count) = ticket->lane;
        }
    }
    if (!turn->start)
        reserve_for_blocked(&walk);
    for (size_t i = 0; i < walk.passed_count; i++) {
        const struct ticket *first = heap_first(&walk.passed[i]->tickets);
        heap_add(&first->account->lanes, &walk.passed[i]->item);
    }
    free(walk.passed);
    return !ticket;
}
