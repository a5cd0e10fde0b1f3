/* What every process has of the operating system: clocks, chance, users, settings and a log. */
#include <event2/event.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/random.h"
#include "cluster/agent/launch_env.h"
#include "cluster/proto/membership.h"
#include "state/boot_notes.h"
#include "worker/user_db.h"
#include "world.h"

#define SETTINGS "{kill_grace: 1s, history: {max_jobs: 300}}"
#define YEAR_2030_MS INT64_C(1893456000000)

int64_t clock_wall_ms(void)
{
    return YEAR_2030_MS + world.now_ms + world.current->clock_skew_ms;
}

int64_t clock_steady_ms(void)
{
    return world.now_ms;
}

int64_t ticks_now(void)
{
    return world.now_ms / 10;
}

int64_t ticks_age_s(int64_t start_ticks)
{
    return (ticks_now() - start_ticks) / 100;
}

void random_name(char name[RANDOM_NAME_SIZE])
{
    int64_t high = draw(INT64_MAX), low = draw(INT64_MAX);
    snprintf(name, RANDOM_NAME_SIZE, "%016" PRIx64 "%016" PRIx64, high, low);
}

char *boot_id(void)
{
    return xasprintf("boot-%d", world.current->boots);
}

void log_notice(const char *format, ...)
{
    if (!world.verbose)
        return;
    AUTO_TEXT struct text line = {0};
    va_list arguments;
    va_start(arguments, format);
    text_addv(&line, format, arguments);
    va_end(arguments);
    trace("%s logs: %s", world.current->instance.host.name, text_get(&line));
}

/* No event of it ever fires: the world calls the steps and the ticks. */
int loop_open(struct loop *loop, void (*on_tick)(void *context), void *context, struct error *err)
{
    (void)on_tick, (void)context, (void)err;
    *loop = (struct loop){.events = event_base_new()};
    return 0;
}

void loop_close(struct loop *loop)
{
    event_base_free(loop->events);
}

int config_reload_open(struct config_reload *reload, const char *path, struct error *err)
{
    *reload = (struct config_reload){path, .config = config_parse(SETTINGS, err)};
    return 0;
}

bool config_reload_poll(struct config_reload *reload)
{
    (void)reload;
    return false;
}

json_t *membership_read(const struct instance *instance, struct error *err)
{
    (void)instance, (void)err;
    return json_pack("{ss}", "cluster", "c1");
}

int folder_make(const char *path, mode_t mode, struct error *err)
{
    (void)path, (void)mode, (void)err;
    return 0;
}

void boot_note_put(const struct instance *instance, const char *name, const char *value)
{
    (void)instance, (void)name, (void)value;
}

struct rendezvous launch_env_rendezvous(const struct agent *a)
{
    (void)a;
    return (struct rendezvous){"first", 1};
}

/* A user's name is "u" and the uid. */
bool user_db_name(struct user_db *db, uid_t uid, struct label *name)
{
    (void)db;
    snprintf(name->text, sizeof name->text, "u%u", uid);
    return true;
}

const struct user_account *user_db_account_named(struct user_db *db, const char *name,
                                                 int64_t since_ms)
{
    (void)db, (void)since_ms;
    static struct user_account account;
    account.uid = (uid_t)strtoul(name + 1, NULL, 10);
    return &account;
}
