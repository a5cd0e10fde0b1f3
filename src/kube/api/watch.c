#include "kube/api/watch.h"

#include "base/alloc.h"
#include "base/text.h"
#include "kube/common/object.h"
#include "kube/common/program.h"

/* A page is held whole while it is read, so this bounds our memory. */
#define PAGE_ITEMS 100
#define PAGE_TIMEOUT_MS 60000
#define WATCH_S 300

struct kube_watch {
    struct kube_api *api;
    struct kube_watch_plan plan;
    char *query;
    struct event *timer;
    struct kube_call *call;
    char *page;    /* the continue token of a listing, escaped */
    char *version; /* where to watch from, escaped; NULL until it is listed */
    int failures;
    char *fault;
};

static void remember(char **place, const char *token)
{
    free(*place);
    *place = *token ? kube_escape(token) : NULL;
}

static void try_again(struct kube_watch *watch, const struct kube_reply *reply)
{
    if (reply->status == KUBE_GONE) {
        remember(&watch->page, "");
        remember(&watch->version, "");
    } else {
        kube_log_fault(&watch->fault, watch->plan.path, reply->failure);
    }
    kube_timer_set(watch->timer, kube_backoff_ms(++watch->failures));
}

static void on_page(const struct kube_reply *reply, void *context)
{
    struct kube_watch *watch = context;
    watch->call = NULL;
    if (reply->failure) {
        try_again(watch, reply);
        return;
    }
    kube_log_fault(&watch->fault, watch->plan.path, NULL);
    size_t i;
    json_t *item;
    json_array_foreach (json_object_get(reply->body, "items"), i, item)
        watch->plan.on_object(item, false, watch->plan.context);
    remember(&watch->page, kube_text(reply->body, "metadata", "continue"));
    if (watch->page || !watch->plan.list_only)
        kube_timer_set(watch->timer, 0);
    if (watch->page)
        return;
    remember(&watch->version, kube_text(reply->body, "metadata", "resourceVersion"));
    watch->plan.on_listed(watch->plan.context);
}

static void on_event(json_t *event, void *context)
{
    struct kube_watch *watch = context;
    const char *type = json_get_string(event, "type", "ERROR");
    const json_t *object = json_object_get(event, "object");
    if (!watch->version)
        return;
    /* After an error, 410 or any other, or a line that we cannot read, a change may be missing. */
    if (string_equal(type, "ERROR")) {
        remember(&watch->version, "");
        kube_timer_set(watch->timer, kube_backoff_ms(++watch->failures));
        return;
    }
    watch->failures = 0;
    kube_log_fault(&watch->fault, watch->plan.path, NULL);
    if (!string_equal(type, "BOOKMARK"))
        watch->plan.on_object(object, string_equal(type, "DELETED"), watch->plan.context);
    remember(&watch->version, kube_text(object, "metadata", "resourceVersion"));
}

/* Even a clean end counts as a failure, so that watches that end at once cannot make us spin. */
static void on_watch_end(const struct kube_reply *reply, void *context)
{
    struct kube_watch *watch = context;
    watch->call = NULL;
    /* An account that may list but not watch is kept up to date by listings. */
    if (reply->status == KUBE_FORBIDDEN)
        remember(&watch->version, "");
    try_again(watch, reply);
}

static void on_timer(evutil_socket_t fd, short events, void *context)
{
    (void)fd, (void)events;
    struct kube_watch *watch = context;
    kube_call_cancel(&watch->call);
    AUTO_TEXT struct text path = {0};
    text_addf(&path, "%s?%s", watch->plan.path, watch->query);
    struct kube_plan plan = {
        .method = "GET", .timeout_ms = PAGE_TIMEOUT_MS, .on_done = on_page, .context = watch};
    if (watch->plan.page_timeout_ms)
        plan.timeout_ms = watch->plan.page_timeout_ms;
    if (watch->version) {
        text_addf(&path, "&watch=1&allowWatchBookmarks=true&timeoutSeconds=%d&resourceVersion=%s",
                  WATCH_S, watch->version);
        plan.timeout_ms += WATCH_S * 1000;
        plan.on_event = on_event;
        plan.on_done = on_watch_end;
    } else if (watch->page) {
        text_addf(&path, "&limit=%d&continue=%s", PAGE_ITEMS, watch->page);
    } else {
        text_addf(&path, "&limit=%d", PAGE_ITEMS);
        watch->plan.on_begin(watch->plan.context);
    }
    plan.path = text_get(&path);
    watch->call = kube_call_start(watch->api, &plan);
}

struct kube_watch *kube_watch_new(struct event_base *base, struct kube_api *api,
                                  const struct kube_watch_plan *plan)
{
    AUTO_FREE char *fields = kube_escape(plan->selector);
    struct kube_watch *watch = xcalloc(1, sizeof *watch);
    *watch = (struct kube_watch){.api = api,
                                 .plan = *plan,
                                 .query = xasprintf("fieldSelector=%s", fields),
                                 .timer = evtimer_new(base, on_timer, watch)};
    kube_timer_set(watch->timer, 0);
    return watch;
}

void kube_watch_free(struct kube_watch *watch)
{
    if (!watch)
        return;
    kube_call_cancel(&watch->call);
    event_free(watch->timer);
    free(watch->query);
    free(watch->page);
    free(watch->version);
    free(watch->fault);
    free(watch);
}

const char *kube_watch_fault(const struct kube_watch *watch)
{
    return watch->fault;
}
