#include "worker/user_db.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/map.h"
#include "worker/worker.h"

#define TIMEOUT_MS 10000
#define SLOW_MS 250
#define EXPIRY_MS 30000
/* A name that was not found is asked for again this soon, or at once by a new submission. */
#define RETRY_MS 2000
#define GROUPS_MAX 4096

enum query_kind { NAME_OF_UID, GID_OF_NAME, ACCOUNT_OF_UID, ACCOUNT_OF_NAME };

/* What a worker sends back, before any groups. */
struct answer {
    uid_t uid;
    gid_t gid;
    struct label name;
};

/* One question to the database, and what has come of it. */
struct query {
    struct user_db *db;
    enum query_kind kind;
    uid_t uid;
    char *name;

    struct worker *worker; /* while a look-up runs */
    int64_t begun_ms;      /* of that look-up */
    int64_t result_ms;     /* when the look-up that gave `result` began, or 0 */
    struct user_account result;

    /* These outlast a failure. */
    bool answered, found;
    struct answer answer;
};

struct user_db {
    struct worker_pool *workers;
    struct event *slow_timer;
    struct map queries;
    int64_t misses;
    void (*on_change)(void *context);
    void *context;
};

/* getpwuid(3) lists the values of errno that mean "not found". */
static int no_entry(int errnum, struct error *err)
{
    if (errnum == 0 || errnum == ENOENT || errnum == ESRCH)
        return error_set(err, ERROR_NOT_FOUND, "the user database has no such entry");
    return error_set(err, ERROR_BUSY, "%s", strerror(errnum));
}

static int look_up(const void *input, struct text *output, struct error *err)
{
    const struct query *query = input;
    struct answer answer = {0};
    errno = 0;
    if (query->kind == GID_OF_NAME) {
        const struct group *group = getgrnam(query->name);
        if (!group)
            return no_entry(errno, err);
        answer.gid = group->gr_gid;
        text_add_bytes(output, &answer, sizeof answer);
        return 0;
    }
    const struct passwd *entry = query->name ? getpwnam(query->name) : getpwuid(query->uid);
    if (!entry)
        return no_entry(errno, err);
    answer = (struct answer){entry->pw_uid, .gid = entry->pw_gid};
    if (strlen(entry->pw_name) >= sizeof answer.name.text)
        return error_set(err, ERROR_INVALID, "the user's name is longer than %zu bytes",
                         sizeof answer.name.text - 1);
    STRING_COPY(answer.name.text, entry->pw_name);
    text_add_bytes(output, &answer, sizeof answer);
    if (query->kind != NAME_OF_UID) {
        AUTO_FREE char *name = xstrdup(entry->pw_name);
        AUTO_FREE gid_t *groups = xcalloc(GROUPS_MAX, sizeof *groups);
        int count = GROUPS_MAX;
        getgrouplist(name, answer.gid, groups, &count);
        text_add_bytes(output, groups, (size_t)MIN(count, GROUPS_MAX) * sizeof *groups);
    }
    return 0;
}

/* `name` is NULL for a question about a uid. */
static struct query *query_get(struct user_db *db, enum query_kind kind, uid_t uid,
                               const char *name)
{
    AUTO_FREE char *key = xasprintf("%d %u %s", kind, uid, name ? name : "");
    struct query *query = map_get(&db->queries, key);
    if (!query) {
        query = xcalloc(1, sizeof *query);
        *query = (struct query){db, kind, uid, .name = xstrdup(name)};
        map_put(&db->queries, key, query);
    }
    return query;
}

static void take_result(struct query *query, int64_t begun_ms, const struct text *output,
                        const struct error *failure)
{
    free(query->result.groups);
    query->result_ms = begun_ms;
    query->result = (struct user_account){0};
    if (failure) {
        query->result.failure = *failure;
        query->result.was_found = query->found;
        query->answered = query->answered || failure->kind == ERROR_NOT_FOUND;
        /* A user's name is kept, since an outage can look like this and must not lift limits. */
        if (failure->kind == ERROR_NOT_FOUND && query->kind == GID_OF_NAME)
            query->found = false;
        return;
    }
    size_t group_bytes = output->length - sizeof query->answer;
    memcpy(&query->answer, output->data, sizeof query->answer);
    query->answered = query->found = true;
    query->result.uid = query->answer.uid;
    query->result.gid = query->answer.gid;
    query->result.name = query->answer.name;
    query->result.groups = xmemdup(output->data + sizeof query->answer, group_bytes);
    query->result.group_count = group_bytes / sizeof(gid_t);
}

static void on_done(const struct text *output, const struct error *failure, void *context)
{
    struct query *query = context;
    struct user_db *db = query->db;
    query->worker = NULL;
    take_result(query, query->begun_ms, output, failure);
    if (query->kind == ACCOUNT_OF_UID)
        take_result(query_get(db, NAME_OF_UID, query->uid, NULL), query->begun_ms, output, failure);
    db->on_change(db->context);
}

static void watch_for_slowness(struct user_db *db)
{
    if (!evtimer_pending(db->slow_timer, NULL))
        evtimer_add(db->slow_timer, &(struct timeval){.tv_usec = SLOW_MS * 1000L / 2});
}

static void on_slow_timer(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct user_db *db = context;
    if (user_db_is_slow(db))
        db->on_change(db->context);
    else if (worker_pool_lag_ms(db->workers))
        watch_for_slowness(db);
}

/* Returns whether the result is from a look-up begun since then. If not, one is on its way. */
static bool refresh(struct query *query, int64_t since_ms)
{
    if (query->result_ms && query->result_ms >= since_ms)
        return true;
    if (!query->worker) {
        query->begun_ms = clock_steady_ms();
        query->worker = worker_start(query->db->workers, look_up, query, on_done, query);
        watch_for_slowness(query->db);
    }
    return false;
}

static void refresh_if_expired(struct query *query)
{
    refresh(query, clock_steady_ms() - (query->result.failure.kind ? RETRY_MS : EXPIRY_MS));
}

bool user_db_name(struct user_db *db, uid_t uid, struct label *name)
{
    struct query *query = query_get(db, NAME_OF_UID, uid, NULL);
    refresh_if_expired(query);
    db->misses += !query->result_ms;
    if (query->found)
        *name = query->answer.name;
    else
        snprintf(name->text, sizeof name->text, "%u", uid);
    return query->answered;
}

bool user_db_has_tried_name(struct user_db *db, uid_t uid, int64_t since_ms)
{
    struct query *query = query_get(db, NAME_OF_UID, uid, NULL);
    return query->found || refresh(query, since_ms);
}

bool user_db_group(struct user_db *db, const char *name, int64_t since_ms, int64_t *gid)
{
    struct query *query = query_get(db, GID_OF_NAME, 0, name);
    *gid = query->found ? (int64_t)query->answer.gid : UNKNOWN;
    if (query->found)
        refresh_if_expired(query);
    return query->found || refresh(query, since_ms);
}

const struct user_account *user_db_account(struct user_db *db, uid_t uid, int64_t since_ms)
{
    struct query *query = query_get(db, ACCOUNT_OF_UID, uid, NULL);
    return refresh(query, since_ms) ? &query->result : NULL;
}

const struct user_account *user_db_account_named(struct user_db *db, const char *name,
                                                 int64_t since_ms)
{
    struct query *query = query_get(db, ACCOUNT_OF_NAME, 0, name);
    return refresh(query, since_ms) ? &query->result : NULL;
}

int64_t user_db_misses(const struct user_db *db)
{
    return db->misses;
}

bool user_db_is_slow(const struct user_db *db)
{
    return worker_pool_lag_ms(db->workers) >= SLOW_MS;
}

struct user_db *user_db_new(struct event_base *events, void (*on_change)(void *context),
                            void *context)
{
    struct user_db *db = xcalloc(1, sizeof *db);
    *db = (struct user_db){.workers = worker_pool_new(events, TIMEOUT_MS),
                           .slow_timer = evtimer_new(events, on_slow_timer, db),
                           .on_change = on_change,
                           .context = context};
    return db;
}

static void query_free(void *pointer)
{
    struct query *query = pointer;
    free(query->name);
    free(query->result.groups);
    free(query);
}

void user_db_free(struct user_db *db)
{
    if (!db)
        return;
    worker_pool_free(db->workers);
    event_free(db->slow_timer);
    map_clear(&db->queries, query_free);
    free(db);
}
