#include "cluster/controller/hosts.h"

#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"
#include "cluster/controller/orphans.h"
#include "cluster/controller/rollback.h"
#include "cluster/db/msg_queue.h"
#include "cluster/db/presence.h"
#include "cluster/proto/message.h"
#include "cluster/proto/node_report.h"
#include "inventory/node_json.h"
#include "manager/events.h"

#define REPORT_NAMESPACE "offer"
#define DRAIN_NAMESPACE "drain"
#define OBSTACLE_SHOWN_MS 300000

struct cluster_host *hosts_find(const struct controller *c, const char *name)
{
    return map_get(&c->hosts_by_name, name);
}

const char *host_unreachable(const struct cluster_host *host)
{
    if (!host->has_heartbeat)
        return "its gpulotd is stopped, or cannot reach the database";
    return host->greeted ? NULL : "it has yet to report";
}

struct node_report host_report_as_shown(const struct cluster_host *host)
{
    struct node_report report = *host->report;
    report.drain = host->pending_drain ? host->pending_drain : report.drain;
    report.problem = report.problem ? report.problem : host->obstacle;
    return report;
}

static char *why_closed(const struct cluster_host *host)
{
    const char *drain = host->report->drain ? host->report->drain : host->pending_drain;
    if (host_unreachable(host))
        return xasprintf("is silent: %s", host_unreachable(host));
    if (drain)
        return xasprintf("is drained: %s", drain);
    if (host->report->problem)
        return xasprintf("can start no job: %s", host->report->problem);
    return host->launch_reject ? xasprintf("has just given a job back: %s", host->launch_reject)
                               : NULL;
}

static void note_change(struct controller *c, struct cluster_host *host)
{
    free(host->closed);
    host->closed = why_closed(host);
    manager_want_pass(c->manager, false);
    const char *drain = host->report->drain ? host->report->drain : host->pending_drain;
    if (c->is_recovered)
        events_note_host(c->manager, host->name,
                         !host->has_heartbeat ? "silent"
                         : drain              ? "drained"
                                              : "up",
                         host->has_heartbeat ? drain : host_unreachable(host));
}

static struct cluster_host *add_host(struct controller *c, const char *name)
{
    struct cluster_host *host = xcalloc(1, sizeof *host);
    STRING_COPY(host->name, name);
    map_put(&c->hosts_by_name, name, host);
    size_t at = c->host_count;
    ARRAY_PUSH(c->hosts, c->host_count);
    for (; at > 0 && strverscmp(c->hosts[at - 1]->name, name) > 0; at--)
        c->hosts[at] = c->hosts[at - 1];
    return c->hosts[at] = host;
}

/* Takes over `report`. */
static struct cluster_host *adopt_report(struct controller *c, const char *name,
                                         struct node_report *report, bool is_hello)
{
    struct node *node = node_from_offer(report->inventory);
    if (!node || !string_equal(node->name, name)) {
        log_notice("the report of %.80s cannot be read", name);
        node_free(node);
        node_report_free(report);
        return NULL;
    }
    if (c->is_recovered)
        events_note_cards(c->manager, node);
    node_presume_recovery(node); /* the report's marks withhold those cards */

    struct cluster_host *host = hosts_find(c, name);
    host = host ? host : add_host(c, name);
    node_free(host->node);
    node_report_free(host->report);
    host->node = node;
    host->report = report;
    host->has_heartbeat = host->has_heartbeat || is_hello;
    note_change(c, host);
    return host;
}

static void recover_report(const char *name, const char *text, void *c)
{
    AUTO_JSON json_t *json = json_loads(text, 0, NULL);
    adopt_report(c, name, node_report_from_json(json), false);
}

static void recover_drain(const char *name, const char *reason, void *c)
{
    struct cluster_host *host = hosts_find(c, name);
    if (host)
        host->pending_drain = xstrdup(reason);
}

int hosts_recover(struct controller *c, struct error *err)
{
    if (store_kv_each(c->store, REPORT_NAMESPACE, recover_report, c, err) < 0 ||
        store_kv_each(c->store, DRAIN_NAMESPACE, recover_drain, c, err) < 0)
        return -1;
    return hosts_check_liveness(c, err);
}

static void cluster_host_free(void *pointer)
{
    struct cluster_host *host = pointer;
    node_report_free(host->report);
    node_free(host->node);
    free(host->launch_reject);
    free(host->pending_drain);
    free(host->closed);
    free(host->obstacle);
    json_decref(host->sample);
    free(host);
}

void hosts_free(struct controller *c)
{
    map_clear(&c->hosts_by_name, cluster_host_free);
    free(c->hosts);
}

/* What comes and goes is not worth a sync, and is sent again to the next controller. */
static struct cluster_host *store_report(struct controller *c, const char *name,
                                         struct node_report *report, bool is_hello)
{
    const struct cluster_host *known = hosts_find(c, name);
    bool lasting = !known || node_report_compare(known->report, report) == REPORT_LASTING;
    struct cluster_host *host = adopt_report(c, name, report, is_hello);
    if (host && lasting) {
        AUTO_JSON json_t *json = node_report_to_json(host->report);
        AUTO_FREE char *text = json_compact(json);
        IGNORE(store_kv_put(c->store, REPORT_NAMESPACE, name, text, NULL));
    }
    return host;
}

bool hosts_greet(struct controller *c, const char *name, int64_t session_id,
                 struct node_report *report)
{
    struct cluster_host *host = store_report(c, name, report, true);
    if (!host)
        return false;
    host->greeted = true;
    host->watched_until_ms = 0; /* a new daemon knows of no watch */
    host->session_id = session_id;
    if (host->pending_drain)
        controller_send(c, name, (struct cluster_msg){MSG_DRAIN, .reason = host->pending_drain});
    note_change(c, host);
    return true;
}

void hosts_take_report(struct controller *c, const char *name, struct node_report *report)
{
    if (!hosts_find(c, name)) {
        node_report_free(report);
        return;
    }
    struct cluster_host *host = store_report(c, name, report, false);
    if (host && host->pending_drain && host->report->drain)
        IGNORE(hosts_set_pending_drain(c, host, NULL, NULL));
}

void hosts_take_bye(struct controller *c, const char *name)
{
    struct cluster_host *host = hosts_find(c, name);
    if (!host)
        return;
    host->greeted = host->has_heartbeat = false;
    note_change(c, host);
}

void hosts_note_launch_reject(struct controller *c, const char *name, const char *reason)
{
    struct cluster_host *host = hosts_find(c, name);
    if (!host || host->launch_reject)
        return;
    host->launch_reject = xstrdup(reason);
    note_change(c, host);
}

void hosts_note_obstacle(struct controller *c, const char *name, const char *job,
                         const char *reason)
{
    struct cluster_host *host = hosts_find(c, name);
    if (!host)
        return;
    AUTO_FREE char *before = host->obstacle;
    host->obstacle = xasprintf("%s could not begin there: %s", job, reason);
    host->obstacle_until_ms = clock_steady_ms() + OBSTACLE_SHOWN_MS;
    if (!before)
        log_notice("%s: %s", name, host->obstacle);
}

int hosts_set_pending_drain(struct controller *c, struct cluster_host *host, const char *reason,
                            struct error *err)
{
    free(host->pending_drain);
    host->pending_drain = xstrdup(reason);
    note_change(c, host);
    return store_kv_put(c->store, DRAIN_NAMESPACE, host->name, reason, err);
}

int hosts_check_liveness(struct controller *c, struct error *err)
{
    AUTO_STRINGS struct strings alive = {0};
    if (presence_list(c->store, &alive, err) < 0)
        return -1;
    for (size_t i = 0; i < c->host_count; i++) {
        struct cluster_host *host = c->hosts[i];
        if (host->has_heartbeat == strings_contain(&alive, host->name))
            continue;
        host->has_heartbeat = !host->has_heartbeat;
        note_change(c, host);
        if (host->greeted)
            log_notice("%s %s", host->name,
                       host->has_heartbeat ? "is heard again" : "has fallen silent");
    }
    return 0;
}

void hosts_tick(struct controller *c)
{
    for (size_t i = 0; i < c->host_count; i++) {
        if (clock_steady_ms() > c->hosts[i]->obstacle_until_ms)
            free(TAKE(c->hosts[i]->obstacle));
        if (!c->hosts[i]->launch_reject)
            continue;
        free(TAKE(c->hosts[i]->launch_reject));
        note_change(c, c->hosts[i]);
    }
}

int hosts_remove(struct controller *c, struct cluster_host *host, struct error *err)
{
    if (presence_remove(c->store, host->name, err) < 0 ||
        store_kv_put(c->store, REPORT_NAMESPACE, host->name, NULL, err) < 0 ||
        store_kv_put(c->store, DRAIN_NAMESPACE, host->name, NULL, err) < 0)
        return -1;
    events_note_host(c->manager, host->name, "gone", NULL);
    rollback_forget_host(c, host->name);
    orphans_forget_host(c, host->name);
    size_t at = 0;
    while (c->hosts[at] != host)
        at++;
    memmove(c->hosts + at, c->hosts + at + 1, (--c->host_count - at) * sizeof(void *));
    cluster_host_free(map_remove(&c->hosts_by_name, host->name));
    return 0;
}

static enum withhold_term closed_term(const struct cluster_host *host)
{
    bool lasts =
        !host->has_heartbeat || host->report->drain || host->pending_drain || host->report->problem;
    return lasts ? WITHHELD_INDEFINITELY : WITHHELD_BRIEFLY;
}

void hosts_fill_pool(const struct controller *c, enum pool_detail detail, struct pool *pool)
{
    for (size_t i = 0; i < c->host_count; i++) {
        const struct cluster_host *host = c->hosts[i];
        pool_add_node(pool, host->node);
        node_report_apply_marks(host->report, host->name, detail == POOL_BARE, pool);
        if (host->closed && detail != POOL_BARE)
            pool_close_for(pool, host->name, host->closed, closed_term(host));
    }
}
