#include "kube/api/client.h"

#include <curl/curl.h>
#include <event2/buffer.h>
#include <sys/random.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "kube/api/access.h"
#include "kube/common/program.h"

#define CONNECT_TIMEOUT_MS 5000L
#define KEEPALIVE_S 10L
#define MAX_CONNECTIONS 32L
#define BACKOFF_FIRST_MS 100
#define BACKOFF_DOUBLINGS 7

struct kube_api {
    struct event_base *base;
    struct kube_access access;
    CURLM *multi;
    struct event *timer;
    int64_t term_end_ms;
};

struct kube_call {
    struct kube_api *api;
    struct kube_plan plan;
    CURL *easy;
    struct curl_slist *headers;
    struct evbuffer *in;
    /* libcurl cannot be called from its own callbacks, so ours are made from this event. */
    struct event *wake;
    enum { CALL_WAITING, CALL_RUNNING, CALL_ENDED } state;
    CURLcode result;
    bool outlived_term;
    int64_t deadline_ms;
    char problem[CURL_ERROR_SIZE];
};

static void advance(struct kube_api *api, curl_socket_t fd, int events)
{
    int count;
    curl_multi_socket_action(api->multi, fd, events, &count);
    for (CURLMsg *message; (message = curl_multi_info_read(api->multi, &count));) {
        struct kube_call *call = NULL;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, (char **)&call);
        call->result = message->data.result;
        call->state = CALL_ENDED;
        curl_multi_remove_handle(api->multi, call->easy);
        event_active(call->wake, 0, 0);
    }
}

static void on_socket(evutil_socket_t fd, short events, void *api)
{
    advance(api, fd,
            (events & EV_READ ? CURL_CSELECT_IN : 0) | (events & EV_WRITE ? CURL_CSELECT_OUT : 0));
}

static void on_timeout(evutil_socket_t fd, short events, void *api)
{
    (void)fd, (void)events;
    advance(api, CURL_SOCKET_TIMEOUT, 0);
}

static int watch_socket(CURL *easy, curl_socket_t fd, int what, void *context, void *old)
{
    (void)easy;
    struct kube_api *api = context;
    struct event *event = NULL;
    if (old)
        event_free(old);
    if (what != CURL_POLL_REMOVE) {
        int events = (what & CURL_POLL_IN ? EV_READ : 0) | (what & CURL_POLL_OUT ? EV_WRITE : 0);
        event = event_new(api->base, fd, (short)(events | EV_PERSIST), on_socket, api);
        event_add(event, NULL);
    }
    curl_multi_assign(api->multi, fd, event);
    return 0;
}

static int set_timeout(CURLM *multi, long timeout_ms, void *context)
{
    (void)multi;
    struct kube_api *api = context;
    if (timeout_ms < 0)
        event_del(api->timer);
    else
        kube_timer_set(api->timer, timeout_ms);
    return 0;
}

struct kube_api *kube_api_new(struct event_base *base, const char *kubeconfig, struct error *err)
{
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK) {
        error_set(err, ERROR_SYSTEM, "libcurl cannot start");
        return NULL;
    }
    struct kube_api *api = xcalloc(1, sizeof *api);
    *api = (struct kube_api){
        .base = base, .multi = curl_multi_init(), .timer = evtimer_new(base, on_timeout, api)};
    curl_multi_setopt(api->multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
    curl_multi_setopt(api->multi, CURLMOPT_SOCKETDATA, api);
    curl_multi_setopt(api->multi, CURLMOPT_TIMERFUNCTION, set_timeout);
    curl_multi_setopt(api->multi, CURLMOPT_TIMERDATA, api);
    curl_multi_setopt(api->multi, CURLMOPT_MAXCONNECTS, MAX_CONNECTIONS);
    curl_multi_setopt(api->multi, CURLMOPT_MAX_TOTAL_CONNECTIONS, MAX_CONNECTIONS);
    if (kube_access_read(&api->access, kubeconfig, err) == 0)
        return api;
    kube_api_free(api);
    return NULL;
}

void kube_api_free(struct kube_api *api)
{
    if (!api)
        return;
    curl_multi_cleanup(api->multi);
    event_free(api->timer);
    kube_access_clear(&api->access);
    free(api);
    curl_global_cleanup();
}

void kube_api_set_term_end(struct kube_api *api, int64_t end_ms)
{
    api->term_end_ms = end_ms;
}

/* The process may have been suspended since the call was started, and another may lead by now. */
static int before_sending(void *context, char *remote, char *local, int remote_port, int local_port)
{
    (void)remote, (void)local, (void)remote_port, (void)local_port;
    struct kube_call *call = context;
    call->outlived_term = call->plan.as_leader && clock_steady_ms() >= call->api->term_end_ms;
    return call->outlived_term ? CURL_PREREQFUNC_ABORT : CURL_PREREQFUNC_OK;
}

static size_t on_bytes(char *bytes, size_t size, size_t count, void *context)
{
    struct kube_call *call = context;
    if (evbuffer_get_length(call->in) + size * count > KUBE_API_MAX_REPLY_BYTES)
        return 0;
    evbuffer_add(call->in, bytes, size * count);
    if (call->plan.on_event)
        event_active(call->wake, 0, 0);
    return size * count;
}

static void deliver_events(struct kube_call *call)
{
    size_t length;
    for (char *line; (line = evbuffer_readln(call->in, &length, EVBUFFER_EOL_LF)); free(line)) {
        AUTO_JSON json_t *event = json_loadb(line, length, JSON_ALLOW_NUL, NULL);
        call->plan.on_event(event, call->plan.context);
    }
}

static void finish(struct kube_call *call, long status)
{
    AUTO_JSON json_t *body = json_loadb((char *)evbuffer_pullup(call->in, -1),
                                        evbuffer_get_length(call->in), JSON_ALLOW_NUL, NULL);
    AUTO_FREE char *failure = NULL;
    if (call->outlived_term) {
        status = 0;
        failure = xstrdup("this copy of gpulot no longer holds the Lease");
    } else if (call->result != CURLE_OK) {
        status = 0;
        failure = xasprintf("%s: %s", call->api->access.server,
                            *call->problem ? call->problem : curl_easy_strerror(call->result));
    } else if (status / 100 != 2) {
        failure = xasprintf("the API server answered %ld: %s", status,
                            json_get_string(body, "message", "no reason was given"));
    } else if (!call->plan.on_event && !json_is_object(body)) {
        status = 0;
        failure = xstrdup("the API server's answer is not a JSON object");
    }
    struct kube_plan plan = call->plan;
    kube_call_cancel(&call);
    plan.on_done(&(struct kube_reply){status, body, failure}, plan.context);
}

static bool wait_as_told(struct kube_call *call)
{
    curl_off_t wait_s = 0;
    curl_easy_getinfo(call->easy, CURLINFO_RETRY_AFTER, &wait_s);
    wait_s = MAX(wait_s, 1);
    if (wait_s >= (call->deadline_ms - clock_steady_ms()) / 1000)
        return false;
    evbuffer_drain(call->in, evbuffer_get_length(call->in));
    call->state = CALL_WAITING;
    kube_timer_set(call->wake, wait_s * 1000);
    return true;
}

static void send_call(struct kube_call *call)
{
    call->state = CALL_RUNNING;
    curl_easy_setopt(call->easy, CURLOPT_TIMEOUT_MS,
                     (long)MAX(call->deadline_ms - clock_steady_ms(), 1));
    curl_multi_add_handle(call->api->multi, call->easy);
}

static void on_wake(evutil_socket_t fd, short events, void *context)
{
    (void)fd, (void)events;
    struct kube_call *call = context;
    if (call->state == CALL_WAITING) {
        send_call(call);
        return;
    }
    long status = 0;
    curl_easy_getinfo(call->easy, CURLINFO_RESPONSE_CODE, &status);
    if (call->plan.on_event && status / 100 == 2)
        deliver_events(call);
    if (call->state == CALL_ENDED && !(status == KUBE_TOO_MANY && wait_as_told(call)))
        finish(call, status);
}

static void set_pem(CURL *easy, CURLoption by_file, CURLoption by_data, const struct kube_pem *pem)
{
    struct curl_blob blob = {pem->data.data, pem->data.length, CURL_BLOB_NOCOPY};
    if (pem->data.length)
        curl_easy_setopt(easy, by_data, &blob);
    else if (pem->file)
        curl_easy_setopt(easy, by_file, pem->file);
}

static void set_access(struct kube_call *call, const struct kube_access *access)
{
    /* A cluster's own authority is the only one trusted. */
    if (access->authority.file || access->authority.data.length) {
        curl_easy_setopt(call->easy, CURLOPT_CAPATH, NULL);
        curl_easy_setopt(call->easy, CURLOPT_CAINFO, NULL);
    }
    set_pem(call->easy, CURLOPT_CAINFO, CURLOPT_CAINFO_BLOB, &access->authority);
    set_pem(call->easy, CURLOPT_SSLCERT, CURLOPT_SSLCERT_BLOB, &access->certificate);
    set_pem(call->easy, CURLOPT_SSLKEY, CURLOPT_SSLKEY_BLOB, &access->key);
    AUTO_FREE char *token = kube_access_token(access);
    AUTO_FREE char *header = token ? xasprintf("Authorization: Bearer %s", token) : NULL;
    if (header)
        call->headers = curl_slist_append(call->headers, header);
}

struct kube_call *kube_call_start(struct kube_api *api, const struct kube_plan *plan)
{
    struct kube_call *call = xcalloc(1, sizeof *call);
    *call = (struct kube_call){
        .api = api,
        .plan = *plan,
        .easy = curl_easy_init(),
        .headers = curl_slist_append(NULL, string_equal(plan->method, "PATCH")
                                               ? "Content-Type: application/merge-patch+json"
                                               : "Content-Type: application/json"),
        .in = evbuffer_new(),
        .wake = evtimer_new(api->base, on_wake, call),
        .deadline_ms =
            clock_steady_ms() + (plan->timeout_ms ? plan->timeout_ms : KUBE_API_TIMEOUT_MS),
    };
    set_access(call, &api->access);
    AUTO_FREE char *url = xasprintf("%s%s", api->access.server, plan->path);
    AUTO_FREE char *body = plan->body ? json_compact(plan->body) : NULL;
    CURL *easy = call->easy;
    if (body)
        curl_easy_setopt(easy, CURLOPT_COPYPOSTFIELDS, body);
    curl_easy_setopt(easy, CURLOPT_URL, url);
    curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, plan->method);
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, call->headers);
    curl_easy_setopt(easy, CURLOPT_USERAGENT, "gpulot-kube/" GPULOT_VERSION);
    /* One connection for each call, so that a connection that dies silently affects only one. */
    curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPIDLE, KEEPALIVE_S);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPINTVL, KEEPALIVE_S);
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS, CONNECT_TIMEOUT_MS);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_PREREQFUNCTION, before_sending);
    curl_easy_setopt(easy, CURLOPT_PREREQDATA, call);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_bytes);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, call);
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, call->problem);
    curl_easy_setopt(easy, CURLOPT_PRIVATE, call);
    send_call(call);
    return call;
}

struct awaited {
    bool done;
    json_t *body;
    struct error *err;
};

static void on_awaited(const struct kube_reply *reply, void *context)
{
    struct awaited *awaited = context;
    awaited->done = true;
    if (reply->failure)
        error_set(awaited->err, reply->status == KUBE_NOT_FOUND ? ERROR_NOT_FOUND : ERROR_SYSTEM,
                  "%s", reply->failure);
    else
        awaited->body = json_incref(reply->body);
}

json_t *kube_call_wait(struct kube_api *api, const char *method, const char *path,
                       const json_t *body, struct error *err)
{
    struct awaited awaited = {.err = err};
    struct kube_plan plan = {
        .method = method, .path = path, .body = body, .on_done = on_awaited, .context = &awaited};
    kube_call_start(api, &plan);
    while (!awaited.done)
        event_base_loop(api->base, EVLOOP_ONCE);
    return awaited.body;
}

void kube_call_cancel(struct kube_call **call)
{
    struct kube_call *ended = TAKE(*call);
    if (!ended)
        return;
    if (ended->state == CALL_RUNNING)
        curl_multi_remove_handle(ended->api->multi, ended->easy);
    curl_easy_cleanup(ended->easy);
    curl_slist_free_all(ended->headers);
    evbuffer_free(ended->in);
    event_free(ended->wake);
    free(ended);
}

char *kube_escape(const char *text)
{
    char *escaped = curl_easy_escape(NULL, text, 0);
    char *copy = xstrdup(escaped ? escaped : "");
    curl_free(escaped);
    return copy;
}

char *kube_namespaced_path(const char *api, const char *kind, const char *name, const char *tail)
{
    const char *slash = strchrnul(name, '/');
    AUTO_FREE char *first = xstrndup(name, (size_t)(slash - name));
    AUTO_FREE char *space = kube_escape(first), *own = kube_escape(slash + (*slash != '\0'));
    return xasprintf("%s/namespaces/%s/%s/%s%s", api, space, kind, own, tail);
}

int64_t kube_backoff_ms(int failures)
{
    uint16_t noise = 0;
    IGNORE(getrandom(&noise, sizeof noise, GRND_NONBLOCK));
    int64_t delay_ms = (int64_t)BACKOFF_FIRST_MS << MIN(MAX(failures - 1, 0), BACKOFF_DOUBLINGS);
    return delay_ms + noise % (delay_ms / 2);
}
