#include "cluster/hosts.h"

#include "base/alloc.h"
#include "base/log.h"
#include "cluster/mail.h"
#include "daemon/desk/scene.h"
#include "inventory/node_json.h"

#define OFFER_TOPIC "offer"
#define DRAIN_TOPIC "drain"

struct host_entry *hosts_find(const struct head *head, const char *name)
{
    return map_get(&head->hosts_by_name, name);
}

const char *host_silence(const struct host_entry *host)
{
    if (!host->beating)
        return "its gpulotd is stopped, or cannot reach the database";
    return host->greeted ? NULL : "it has yet to report";
}

static char *why_closed(const struct host_entry *host)
{
    AUTO_FREE char *drain = json_get_bytes(host->offer, "drain");
    AUTO_FREE char *problem = json_get_bytes(host->offer, "problem");
    if (host_silence(host))
        return xasprintf("is silent: %s", host_silence(host));
    if (drain || host->kept_drain)
        return xasprintf("is drained: %s", drain ? drain : host->kept_drain);
    if (problem)
        return xasprintf("can start no job: %s", problem);
    return host->balked ? xasprintf("has just given a job back: %s", host->balked) : NULL;
}

static void changed(struct head *head, struct host_entry *host)
{
    free(host->closed);
    host->closed = why_closed(host);
    head->daemon.turn_due = true;
}

static struct host_entry *add_host(struct head *head, const char *name)
{
    struct host_entry *host = xcalloc(1, sizeof *host);
    STRING_COPY(host->name, name);
    map_put(&head->hosts_by_name, name, host);
    size_t at = head->host_count;
    ARRAY_PUSH(head->hosts, head->host_count);
    for (; at > 0 && strverscmp(head->hosts[at - 1]->name, name) > 0; at--)
        head->hosts[at] = head->hosts[at - 1];
    return head->hosts[at] = host;
}

static struct host_entry *adopt_offer(struct head *head, const char *name, json_t *offer)
{
    struct node *node = node_from_offer(json_object_get(offer, "node"));
    if (!node || !string_equal(node->name, name)) {
        log_notice("the offer of %.80s cannot be read", name);
        node_free(node);
        return NULL;
    }
    /* A drain is a wait and not a refusal. The offer's marks withhold these. */
    for (struct gpu *gpu = node->gpus; gpu < node->gpus + node->gpu_count; gpu++)
        gpu->health = gpu->health == HEALTH_DRAINED ? HEALTH_HEALTHY : gpu->health;
    struct host_entry *host = hosts_find(head, name);
    host = host ? host : add_host(head, name);
    node_free(host->node);
    json_decref(host->offer);
    host->node = node;
    host->offer = json_incref(offer);
    changed(head, host);
    return host;
}

static void recover_offer(const char *name, const char *text, void *head)
{
    AUTO_JSON json_t *offer = json_loads(text, 0, NULL);
    adopt_offer(head, name, offer);
}

static void recover_drain(const char *name, const char *reason, void *head)
{
    struct host_entry *host = hosts_find(head, name);
    if (host)
        host->kept_drain = xstrdup(reason);
}

int hosts_recover(struct head *head, struct error *err)
{
    struct store *store = head->daemon.store;
    if (store_each_note(store, OFFER_TOPIC, recover_offer, head, err) < 0 ||
        store_each_note(store, DRAIN_TOPIC, recover_drain, head, err) < 0)
        return -1;
    return hosts_take_census(head, err);
}

static void host_entry_free(void *pointer)
{
    struct host_entry *host = pointer;
    json_decref(host->offer);
    node_free(host->node);
    free(host->balked);
    free(host->kept_drain);
    free(host->closed);
    free(host);
}

void hosts_free(struct head *head)
{
    map_clear(&head->hosts_by_name, host_entry_free);
    free(head->hosts);
}

/* What comes and goes is not worth a sync, and is sent again to the next head. */
static bool lasting_part_differs(const json_t *a, const json_t *b)
{
    static const char *const keys[] = {"node", "drain", "logs", "version"};
    for (size_t i = 0; i < ARRAY_LEN(keys); i++) {
        if (!json_equal(json_object_get(a, keys[i]), json_object_get(b, keys[i])))
            return true;
    }
    return false;
}

static struct host_entry *store_offer(struct head *head, const char *name, json_t *offer)
{
    struct host_entry *host = hosts_find(head, name);
    AUTO_FREE char *text =
        !host || lasting_part_differs(host->offer, offer) ? json_compact(offer) : NULL;
    host = adopt_offer(head, name, offer);
    if (host && text)
        IGNORE(store_put_note(head->daemon.store, OFFER_TOPIC, name, text, &head->failure));
    return host;
}

bool hosts_greet(struct head *head, const char *name, int64_t line, json_t *offer)
{
    struct host_entry *host = store_offer(head, name, offer);
    if (!host)
        return false;
    host->greeted = host->beating = true;
    host->line = line;
    if (host->kept_drain)
        head_post(
            &head->daemon, name,
            json_pack("{ss so}", "kind", "drain", "reason", json_from_bytes(host->kept_drain)),
            NULL);
    changed(head, host);
    return true;
}

void hosts_take_offer(struct head *head, const char *name, json_t *offer)
{
    struct host_entry *host = hosts_find(head, name) ? store_offer(head, name, offer) : NULL;
    if (host && host->kept_drain && json_is_string(json_object_get(offer, "drain")))
        IGNORE(hosts_keep_drain(head, host, NULL, &head->failure));
}

void hosts_take_farewell(struct head *head, const char *name)
{
    struct host_entry *host = hosts_find(head, name);
    if (!host)
        return;
    host->greeted = host->beating = false;
    changed(head, host);
}

void hosts_note_balk(struct head *head, const char *name, const char *reason)
{
    struct host_entry *host = hosts_find(head, name);
    if (!host || host->balked)
        return;
    host->balked = xstrdup(reason);
    changed(head, host);
}

int hosts_keep_drain(struct head *head, struct host_entry *host, const char *reason,
                     struct error *err)
{
    free(host->kept_drain);
    host->kept_drain = xstrdup(reason);
    changed(head, host);
    return store_put_note(head->daemon.store, DRAIN_TOPIC, host->name, reason, err);
}

int hosts_take_census(struct head *head, struct error *err)
{
    AUTO_STRINGS struct strings beating = {0};
    if (presence_list(head->daemon.store, &beating, err) < 0)
        return -1;
    for (size_t i = 0; i < head->host_count; i++) {
        struct host_entry *host = head->hosts[i];
        if (host->beating == strings_contain(&beating, host->name))
            continue;
        host->beating = !host->beating;
        changed(head, host);
        if (host->greeted)
            log_notice("%s %s", host->name, host->beating ? "is heard again" : "has fallen silent");
    }
    return 0;
}

void hosts_tick(struct head *head)
{
    for (size_t i = 0; i < head->host_count; i++) {
        if (!head->hosts[i]->balked)
            continue;
        free(TAKE(head->hosts[i]->balked));
        changed(head, head->hosts[i]);
    }
}

int hosts_remove(struct head *head, struct host_entry *host, struct error *err)
{
    struct store *store = head->daemon.store;
    if (presence_remove(store, host->name, err) < 0 ||
        store_put_note(store, OFFER_TOPIC, host->name, NULL, err) < 0 ||
        store_put_note(store, DRAIN_TOPIC, host->name, NULL, err) < 0)
        return -1;
    size_t at = 0;
    while (head->hosts[at] != host)
        at++;
    memmove(head->hosts + at, head->hosts + at + 1, (--head->host_count - at) * sizeof(void *));
    host_entry_free(map_remove(&head->hosts_by_name, host->name));
    return 0;
}

static void apply_marks(struct pool *pool, const char *host, const json_t *marks,
                        enum scene_detail detail)
{
    AUTO_FREE char *uuid = json_get_bytes(marks, "uuid");
    AUTO_FREE char *blocker = json_get_bytes(marks, "blocker");
    AUTO_FREE char *withheld = json_get_bytes(marks, "withheld");
    AUTO_FREE char *mode_lock = json_get_bytes(marks, "mode_lock");
    if (uuid && mode_lock)
        pool_lock_mode(pool, host, uuid, mode_lock);
    if (!uuid || detail == SCENE_BARE)
        return;
    pool_set_outsiders(pool, host, uuid, json_get_integer(marks, "outside_mib", 0), blocker);
    if (withheld)
        pool_withhold(pool, host, uuid, withheld);
}

void hosts_lay_out(struct daemon *d, struct scene *scene, enum scene_detail detail)
{
    const struct head *head = head_of(d);
    struct pool *pool = scene->turn.pool;
    for (size_t i = 0; i < head->host_count; i++) {
        const struct host_entry *host = head->hosts[i];
        const json_t *marks = json_object_get(host->offer, "marks");
        pool_add_node(pool, host->node);
        for (size_t j = 0; j < json_array_size(marks); j++)
            apply_marks(pool, host->name, json_array_get(marks, j), detail);
        if (host->closed && detail != SCENE_BARE)
            pool_close(pool, host->name, host->closed);
    }
}
