/* The database server, the lines between it and the hosts, and the controller's life. */
#include "base/alloc.h"
#include "cluster/agent/proxy_client.h"
#include "cluster/db/msg_queue.h"
#include "cluster/db/presence.h"
#include "postgres/postgres.h"
#include "postgres/schema.h"
#include "world.h"

#define STEPS_AT_ONCE 8

struct proxy_client {
    struct proxy_setup setup;
    struct line unflushed;
    int64_t retry_at_ms;
};

static struct {
    struct disk *backup;
    bool has_backup;
    struct line mail;               /* for the controller */
    struct line uncommitted[HOSTS]; /* from the controller */
    struct line backed_up[HOSTS];   /* what was on its way at the backup */
    int64_t sessions, epoch, backed_up_epoch;
    enum continuity doubt;
    bool checked; /* in the open transaction */
} server;

static void line_add(struct line *line, const struct text *bytes, int64_t due_ms)
{
    struct letter *letter = ARRAY_PUSH(line->letters, line->count);
    text_add_bytes(&letter->bytes, bytes->data, bytes->length);
    letter->due_ms = due_ms;
}

static void line_drop(struct line *line, size_t count)
{
    for (size_t i = 0; i < count; i++)
        text_clear(&line->letters[i].bytes);
    line->count -= count;
    if (line->count)
        memmove(line->letters, line->letters + count, line->count * sizeof *line->letters);
    else
        free(TAKE(line->letters));
}

static void line_clear(struct line *line)
{
    line_drop(line, line->count);
}

static size_t line_count_due(const struct line *line)
{
    size_t due = 0;
    while (due < line->count && line->letters[due].due_ms <= world.now_ms)
        due++;
    return due;
}

/* Most messages take no time. Some are late, and those behind them wait. Some come twice, but a
 * client's request is repeated only by its own host, which marks it. */
static void line_move(struct line *to, struct line *from, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const struct text *bytes = &from->letters[i].bytes;
        bool is_late = world.faults && one_in(300);
        bool is_repeated = world.faults && one_in(100) && !strstr(bytes->data, "\"kind\":\"call\"");
        world.fault_ms = is_late ? world.now_ms + 3000 : world.fault_ms;
        for (int copies = 1 + is_repeated; copies > 0; copies--)
            line_add(to, bytes, world.now_ms + (is_late ? draw(3000) : 0));
    }
    line_drop(from, count);
}

struct proxy_client *proxy_client_new(struct proxy_setup setup)
{
    return world.current->proxy =
               xmemdup(&(struct proxy_client){.setup = setup}, sizeof(struct proxy_client));
}

/* Of what the proxy had yet to pass on, the first part may still arrive. */
static void end_session(struct machine *host)
{
    host->session_id = 0;
    line_clear(&host->proxy->unflushed);
    line_move(&host->late, &host->outbox, (size_t)draw((int64_t)host->outbox.count + 1));
    line_clear(&host->outbox);
    line_clear(&host->inbox);
}

void proxy_client_free(struct proxy_client *proxy)
{
    if (!proxy)
        return;
    end_session(world.current);
    free(TAKE(world.current->proxy));
}

void proxy_client_send(struct proxy_client *proxy, const char *host, const struct cluster_msg *msg)
{
    AUTO_TEXT struct text bytes = {0};
    cluster_msg_encode(msg, &bytes);
    if (!*host)
        line_add(&proxy->unflushed, &bytes, 0);
}

void proxy_client_flush(struct proxy_client *proxy)
{
    struct machine *host = world.current;
    if (host->session_id && !host->dying)
        line_move(&host->outbox, &proxy->unflushed, proxy->unflushed.count);
}

void proxy_client_tick(struct proxy_client *proxy)
{
    (void)proxy;
}

void link_break(struct machine *host)
{
    if (!host->session_id)
        return;
    world.current = host;
    trace("%s loses its connection", host->instance.host.name);
    end_session(host);
    host->proxy->retry_at_ms = world.now_ms + draw(1500);
    host->proxy->setup.on_failure("the connection was lost", false, host->proxy->setup.context);
}

static void deliver(struct machine *host, const struct text *bytes)
{
    trace("%s gets %.600s", host->instance.host.name, bytes->data);
    host->proxy->setup.on_message(bytes, host->proxy->setup.context);
    users_take_message(host, bytes);
    host->has_news = true;
}

void link_advance(struct machine *host)
{
    struct proxy_client *proxy = host->proxy;
    if (world.now_ms < MAX(MAX(host->cut_off_until_ms, world.database_up_ms), proxy->retry_at_ms))
        return;
    if (!host->session_id) {
        AUTO_STRINGS struct strings operands = {0};
        if (proxy->setup.prepare(&operands, proxy->setup.context, NULL) <= 0)
            return;
        host->session_id = ++server.sessions;
        host->told_term = 0;
        line_clear(&host->inbox);
    }
    host->seen_ms = world.now_ms;

    /* The hello must answer for all that the last controller sent. */
    bool new_controller = world.controller && host->told_term != world.term;
    size_t due = new_controller ? host->inbox.count : line_count_due(&host->inbox);
    for (size_t i = 0; i < due; i++)
        deliver(host, &host->inbox.letters[i].bytes);
    line_drop(&host->inbox, due);
    if (!new_controller)
        return;
    host->told_term = world.term;
    AUTO_TEXT struct text bytes = {0};
    cluster_msg_encode(&(struct cluster_msg){MSG_CONNECTED, .epoch = server.epoch,
                                             .session_id = host->session_id, .leader = "h0"},
                       &bytes);
    deliver(host, &bytes);
}

struct store *msg_queue_connect(const struct instance *instance, const char *role,
                                struct error *err)
{
    (void)instance, (void)role, (void)err;
    return disk_open(world.database);
}

int postgres_script(struct store *store, const char *sql, struct error *err)
{
    (void)sql;
    return postgres_check_fence(store, err);
}

int postgres_check_fence(struct store *store, struct error *err)
{
    (void)store;
    return disk_has_failed(world.database) ? error_set(err, ERROR_SYSTEM, "the connection is gone")
                                           : 0;
}

int postgres_try_lock(struct store *store, struct error *err)
{
    return postgres_check_fence(store, err) < 0 ? -1 : 1;
}

int64_t postgres_lead(struct store *store, const char *host, enum continuity *continuity,
                      struct error *err)
{
    (void)store, (void)host, (void)err;
    *continuity = server.doubt;
    world.term++;
    return ++server.epoch;
}

int postgres_note_checked(struct store *store, struct error *err)
{
    server.checked = true;
    return postgres_check_fence(store, err);
}

bool postgres_has_notification(struct store *store)
{
    (void)store;
    return line_count_due(&server.mail) > 0;
}

int postgres_notified(struct store *store, struct error *err)
{
    return postgres_check_fence(store, err) < 0 ? -1 : postgres_has_notification(store);
}

int msg_queue_listen(struct store *store, const char *recipient, struct error *err)
{
    (void)recipient;
    line_clear(&server.mail);
    return postgres_check_fence(store, err);
}

int msg_queue_send(struct store *store, const char *recipient, const struct text *bytes,
                   struct error *err)
{
    if (bytes->length)
        line_add(&server.uncommitted[recipient[1] - '0'], bytes, 0);
    return postgres_check_fence(store, err);
}

int msg_queue_take(struct store *store, const char *recipient, int64_t session_id,
                   void (*visit)(const struct text *bytes, void *context), void *context,
                   struct error *err)
{
    (void)recipient, (void)session_id;
    size_t due = line_count_due(&server.mail);
    for (size_t i = 0; i < due; i++) {
        trace("the controller gets %.1500s", strstr(server.mail.letters[i].bytes.data, "\"parts\"")
                                                 ?: server.mail.letters[i].bytes.data);
        visit(&server.mail.letters[i].bytes, context);
    }
    line_drop(&server.mail, due);
    return postgres_check_fence(store, err);
}

int presence_list(struct store *store, struct strings *hosts, struct error *err)
{
    for (const struct machine *host = world.hosts; host < world.hosts + HOSTS; host++) {
        if (host->seen_ms && world.now_ms - host->seen_ms < UNREACHABLE_AFTER_S * 1000L)
            strings_add(hosts, host->instance.host.name);
    }
    return postgres_check_fence(store, err);
}

void database_on_commit(void)
{
    for (int i = 0; i < HOSTS; i++)
        line_move(&world.hosts[i].inbox, &server.uncommitted[i], server.uncommitted[i].count);
    server.doubt = server.checked ? DATABASE_SAME : server.doubt;
    server.checked = false;
}

void controller_kill(void)
{
    if (!world.controller)
        return;
    trace("the controller dies");
    world.current = &world.hosts[world.term % HOSTS];
    controller_close(world.controller);
    free(TAKE(world.controller));
    disk_lose_unsynced(world.database);
    for (int i = 0; i < HOSTS; i++)
        line_clear(&server.uncommitted[i]);
    server.checked = false;
    world.controller_at_ms = world.now_ms + draw(3000);
}

static int advance_controller(struct error *err)
{
    /* Each controller is on the next host, and has that one's clock. */
    world.current = &world.hosts[(world.term + !world.controller) % HOSTS];
    bool has_work = !world.controller || world.now_ms >= world.controller_tick_ms;
    if (!world.controller) {
        world.controller = xcalloc(1, sizeof *world.controller);
        if (controller_open(world.controller, &world.current->instance, err) < 0)
            return -1;
        manager_listen(world.controller->manager, check_event, NULL);
    } else if (has_work) {
        world.controller_tick_ms = world.now_ms + TICK_MS;
        controller_tick(world.controller);
    }
    for (int i = 0; i < STEPS_AT_ONCE && (has_work || controller_has_work(world.controller)); i++) {
        if (controller_step(world.controller, err) < 0)
            return -1;
        has_work = false;
    }
    return 0;
}

void database_advance(void)
{
    if (world.now_ms < world.database_up_ms)
        return;
    for (struct machine *host = world.hosts; host < world.hosts + HOSTS; host++) {
        line_move(&server.mail, &host->late, line_count_due(&host->late));
        line_move(&server.mail, &host->outbox, line_count_due(&host->outbox));
    }
    struct error err;
    if (world.now_ms >= world.controller_at_ms && advance_controller(&err) < 0)
        controller_kill();
}

void database_back_up(void)
{
    trace("the database is backed up");
    disk_copy(server.backup, world.database);
    server.has_backup = true;
    server.backed_up_epoch = server.epoch;
    for (int i = 0; i < HOSTS; i++) {
        line_clear(&server.backed_up[i]);
        for (size_t j = 0; j < world.hosts[i].inbox.count; j++)
            line_add(&server.backed_up[i], &world.hosts[i].inbox.letters[j].bytes, 0);
    }
}

/* A dump can be restored under hosts that stay connected, and has the messages of its time. */
void database_restart(bool restored)
{
    restored = restored && server.has_backup;
    bool stays_up = restored && one_in(2);
    trace("the database is %s", restored ? "restored" : "restarted");
    controller_kill();
    for (int i = 0; i < HOSTS; i++) {
        struct machine *host = &world.hosts[i];
        if (!stays_up)
            link_break(host);
        line_clear(&host->late);
        line_clear(&host->inbox);
        for (size_t j = 0; stays_up && j < server.backed_up[i].count; j++)
            line_add(&host->inbox, &server.backed_up[i].letters[j].bytes, 0);
    }
    world.database_up_ms = world.now_ms + (stays_up ? 0 : draw(5000));
    server.doubt = MAX(server.doubt, restored ? DATABASE_REPLACED : DATABASE_RESTARTED);
    if (!restored)
        return;
    disk_copy(world.database, server.backup);
    server.epoch = server.backed_up_epoch;
    world.restored_ms = world.now_ms;
    world.restore_count++;
}

void database_init(void)
{
    memset(&server, 0, sizeof server);
    world.database = disk_new(true);
    server.backup = disk_new(true);
}

void database_clear(void)
{
    controller_kill();
    line_clear(&server.mail);
    for (int i = 0; i < HOSTS; i++) {
        line_clear(&server.backed_up[i]);
        line_clear(&world.hosts[i].late);
        line_clear(&world.hosts[i].inbox);
    }
    disk_free(server.backup);
    disk_free(world.database);
}
