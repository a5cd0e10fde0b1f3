/* The store's table of events. */
#include "store/database.h"

int store_add_event(struct store *store, const struct event_row *event, struct error *err)
{
    AUTO_QUERY struct query query = query_begin(store, "INSERT INTO events VALUES (?, ?, ?)");
    query_integer(&query, event->seq);
    query_integer(&query, event->time_ms);
    query_string(&query, event->body);
    return query_run(&query, err);
}

int64_t store_last_event(struct store *store, struct error *err)
{
    AUTO_QUERY struct query query = query_begin(store, "SELECT coalesce(max(seq), 0) FROM events");
    return query_row(&query, err) < 0 ? -1 : column_known(&query, 0);
}

int store_each_event(struct store *store, int64_t after_seq, int64_t since_ms, int64_t most,
                     event_visitor *visit, void *context, struct error *err)
{
    AUTO_QUERY struct query query =
        query_begin(store, "SELECT seq, time_ms, body FROM events WHERE seq > ? AND time_ms >= ? "
                           "ORDER BY seq LIMIT ?");
    query_integer(&query, after_seq);
    query_integer(&query, since_ms);
    query_integer(&query, most);
    int found;
    while ((found = query_row(&query, err)) > 0)
        visit(&(struct event_row){column_known(&query, 0), column_known(&query, 1),
                                  column_string(&query, 2)},
              context);
    return found;
}

int64_t store_prune_events(struct store *store, int64_t before_ms, int64_t keep, int64_t most,
                           struct error *err)
{
    int64_t last = store_last_event(store, err);
    if (last <= 0)
        return last;
    AUTO_QUERY struct query find =
        query_begin(store, "SELECT count(*), coalesce(max(seq), 0) FROM (SELECT seq, time_ms FROM "
                           "events ORDER BY seq LIMIT ?1)"
                           " AS oldest WHERE seq < ?2 AND (time_ms < ?3 OR seq <= ?2 - ?4)");
    query_integer(&find, most);
    query_integer(&find, last);
    query_integer(&find, before_ms);
    query_integer(&find, keep);
    if (query_row(&find, err) < 0)
        return -1;
    int64_t count = column_known(&find, 0);
    AUTO_QUERY struct query remove = query_begin(store, "DELETE FROM events WHERE seq <= ?");
    query_integer(&remove, column_known(&find, 1));
    return count && query_run(&remove, err) < 0 ? -1 : count;
}
