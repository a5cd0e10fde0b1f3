/* Stores in memory that can fail, crash and be copied. Each has a transaction open, which a sync
 * commits. */
#include "base/alloc.h"
#include "store/sqlite.h"
#include "world.h"

struct disk {
    struct engine engine;
    const struct engine *real;
    struct store *store;
    bool is_remote, failed;
    int64_t refuses_until_ms;
    int writes_to_crash; /* or 0 */
};

static struct disk *disk_of(const struct store *store)
{
    return CONTAINER_OF(store->engine, struct disk, engine);
}

static void execute(const struct disk *disk, const char *sql)
{
    if (sqlite3_exec(file_of(disk->store)->db, sql, NULL, NULL, NULL) != SQLITE_OK)
        abort();
}

static int check_alive(const struct disk *disk, struct error *err)
{
    bool dead = disk->is_remote ? disk->failed : world.current->dying;
    return dead ? error_set(err, ERROR_SYSTEM, "the process or its connection is gone") : 0;
}

static int check_write(struct disk *disk, struct error *err)
{
    bool crashes = disk->writes_to_crash && !--disk->writes_to_crash;
    bool refuses = world.now_ms < disk->refuses_until_ms && one_in(2);
    if (crashes || refuses)
        world.fault_ms = world.now_ms;
    if (disk->is_remote)
        disk->failed |= crashes || refuses;
    else
        world.current->dying |= crashes;
    return refuses ? error_set(err, ERROR_SYSTEM, "the disk is full") : check_alive(disk, err);
}

static int row(struct query *query, struct error *err)
{
    const struct disk *disk = disk_of(query->store);
    return disk->is_remote && check_alive(disk, err) < 0 ? -1 : disk->real->row(query, err);
}

static int run(struct query *query, struct error *err)
{
    struct disk *disk = disk_of(query->store);
    return check_write(disk, err) < 0 ? -1 : disk->real->run(query, err);
}

static int begin(struct store *store, struct error *err)
{
    (void)err;
    execute(disk_of(store), "SAVEPOINT call");
    return 0;
}

static int finish(struct store *store, int result, struct error *err)
{
    (void)err;
    execute(disk_of(store), result < 0 ? "ROLLBACK TO call; RELEASE call" : "RELEASE call");
    return result < 0 ? -1 : 0;
}

/* A crash may come just before the commit, or just after it. */
static int sync_disk(struct store *store, struct error *err)
{
    struct disk *disk = disk_of(store);
    if (check_alive(disk, err) < 0 ||
        (disk->writes_to_crash == 1 && one_in(2) && check_write(disk, err) < 0))
        return -1;
    execute(disk, "COMMIT; BEGIN");
    if (disk->is_remote)
        database_on_commit();
    return disk->writes_to_crash == 1 ? check_write(disk, err) : 0;
}

static void keep_open(struct store *store)
{
    (void)store;
}

struct disk *disk_new(bool is_remote)
{
    struct disk *disk = xcalloc(1, sizeof *disk);
    disk->store = store_open(":memory:", NULL);
    disk->is_remote = is_remote;
    disk->real = disk->store->engine;
    disk->engine = *disk->real;
    disk->engine.row = row;
    disk->engine.run = run;
    disk->engine.begin = begin;
    disk->engine.finish = finish;
    disk->engine.sync = sync_disk;
    disk->engine.close = keep_open;
    if (is_remote && store_skip_numbers(disk->store, CLUSTER_FIRST_NUMBER - 1, NULL) < 0)
        abort();
    disk->store->engine = &disk->engine;
    execute(disk, "BEGIN");
    return disk;
}

void disk_free(struct disk *disk)
{
    disk->store->engine = disk->real;
    store_close(disk->store);
    free(disk);
}

struct store *disk_open(struct disk *disk)
{
    disk->failed = disk->store->sync_wanted = false;
    if (store_load(disk->store, NULL) < 0)
        abort();
    return disk->store;
}

void disk_lose_unsynced(struct disk *disk)
{
    execute(disk, "ROLLBACK; BEGIN");
}

void disk_copy(struct disk *to, struct disk *from)
{
    execute(from, "ROLLBACK");
    execute(to, "ROLLBACK");
    sqlite3_backup *backup =
        sqlite3_backup_init(file_of(to->store)->db, "main", file_of(from->store)->db, "main");
    if (sqlite3_backup_step(backup, -1) != SQLITE_DONE ||
        sqlite3_backup_finish(backup) != SQLITE_OK)
        abort();
    execute(from, "BEGIN");
    execute(to, "BEGIN");
}

void disk_refuse_writes(struct disk *disk, int64_t until_ms)
{
    disk->refuses_until_ms = until_ms;
}

void disk_crash_after(struct disk *disk, int writes)
{
    disk->writes_to_crash = writes;
}

bool disk_has_failed(const struct disk *disk)
{
    return disk->failed;
}
