#include "web/event_page.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/units.h"
#include "web/public.h"

#define POLL_MS 150
#define ID_FIELD "id: "

static void write_page(const struct event_query *query, const json_t *reply, struct text *output)
{
    struct event_page page = {json_get_integer(reply, "after", 0),
                              .more = json_get_bool(reply, "more")};
    text_add_bytes(output, &page, sizeof page);
    json_t *events = json_object_get(reply, "events");
    if (query->backend->is_public)
        public_redact(events);
    for (size_t i = 0; i < json_array_size(events); i++) {
        const json_t *event = json_array_get(events, i);
        AUTO_FREE char *data = json_compact(event);
        text_addf(output, ID_FIELD "%" PRId64 "\ndata: %s\n\n", json_get_integer(event, "seq", 0),
                  data);
    }
}

int event_page_fetch(const void *input, struct text *output, struct error *err)
{
    const struct event_query *query = input;
    struct session session;
    if (backend_connect(query->backend, &session, err) < 0)
        return -1;
    AUTO_MESSAGE struct message request = {
        .body = json_pack("{ss sI sI}", "op", "events", "after",
                          (json_int_t)(query->after == UNKNOWN ? INT64_MAX : query->after),
                          "since_ms", (json_int_t)query->since_ms)};
    for (int64_t end_ms = clock_steady_ms() + query->wait_ms;; clock_sleep_ms(POLL_MS)) {
        /* Not session_ask, which would wait for the next daemon where a page must hear of the loss.
         */
        AUTO_MESSAGE struct message reply = {0};
        if (client_call(session.socket, &request, &reply, err) < 0)
            return err->kind == ERROR_CLOSED ? error_set(err, ERROR_BUSY, "gpulotd has gone") : -1;
        if (json_get_integer(reply.body, "after", 0) != query->after ||
            clock_steady_ms() >= end_ms) {
            write_page(query, reply.body, output);
            return 0;
        }
    }
}

struct event_page event_page_read(const struct text *output)
{
    struct event_page page;
    memcpy(&page, output->data, sizeof page);
    page.text = output->data + sizeof page;
    page.length = output->length - sizeof page;
    return page;
}

size_t event_page_skip(const struct event_page *page, int64_t after)
{
    const char *event = page->text;
    while (*event && strtoll(event + strlen(ID_FIELD), NULL, 10) <= after)
        event = strstr(event, "\n\n") + 2;
    return (size_t)(event - page->text);
}
