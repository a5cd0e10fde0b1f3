#include "manager/manager.h"

#include "base/alloc.h"
#include "base/log.h"
#include "manager/begin_time.h"
#include "manager/depend.h"
#include "manager/fairshare.h"
#include "manager/foreground.h"
#include "manager/history.h"
#include "manager/listing.h"
#include "manager/notify.h"
#include "manager/projects.h"
#include "manager/refusals.h"
#include "manager/reservations.h"
#include "manager/schedule.h"
#include "manager/wait.h"

struct manager *manager_new(struct manager_setup setup)
{
    struct manager *m = xcalloc(1, sizeof *m);
    *m = (struct manager){.clock = setup.clock,
                          .store = setup.store,
                          .executor = setup.executor,
                          .config = setup.config,
                          .boot = setup.boot,
                          .queue = queue_new(setup.config->fair_share_half_life_s),
                          .workload = workload_new()};
    TAILQ_INIT(&m->foreground);
    TAILQ_INIT(&m->active);
    manager_listen(m, depend_on_event, m);
    manager_listen(m, wait_on_event, m);
    manager_listen(m, notify_on_event, m);
    manager_reconfigure(m, NULL);
    return m;
}

void manager_free(struct manager *m)
{
    if (!m)
        return;
    jobs_free(m);
    depend_free(m);
    users_free(m);
    listings_free(m);
    reservations_free(m);
    map_clear(&m->health_told, free);
    free(m->notify_due);
    queue_free(m->queue);
    workload_free(m->workload);
    free(m->listeners);
    free(m->deferred);
    free(m->refused);
    free(m->start_problem);
    free(m);
}

void manager_listen(struct manager *m, job_listener *notify, void *context)
{
    *ARRAY_PUSH(m->listeners, m->listener_count) = (struct listener){notify, context};
}

static int64_t most_s_of(const struct job_script *script)
{
    return script->command.count ? script->timeout_s : 0;
}

void manager_reconfigure(struct manager *m, const char *problem)
{
    m->config_problem = problem;
    m->queue->half_life_s = m->config->fair_share_half_life_s;
    m->queue->scripts_s = most_s_of(&m->config->prolog) + most_s_of(&m->config->epilog);
    queue_set_order(m->queue, m->config->quick_order ? ORDER_QUICK : ORDER_FAIR);
    projects_configure(m);
    users_refresh(m);
}

void manager_want_pass(struct manager *m, bool deep)
{
    m->pass_due = true;
    m->deep_pass_due = m->deep_pass_due || deep;
}

void manager_pause(struct manager *m, const char *problem)
{
    if (!m->start_problem || !string_equal(m->start_problem, problem))
        log_notice("cannot start jobs: %s", problem);
    char *copy = xstrdup(problem);
    free(m->start_problem);
    m->start_problem = copy;
    m->paused = true;
}

void manager_keep_alive(void *manager)
{
    struct executor *executor = ((struct manager *)manager)->executor;
    if (executor->ops->keep_alive)
        executor->ops->keep_alive(executor);
}

void manager_refresh(struct manager *m)
{
    if (m->executor->ops->refresh)
        m->executor->ops->refresh(m->executor);
}

void manager_step(struct manager *m)
{
    depend_settle(m);
    if (m->pass_due && m->deep_pass_due)
        foreground_check_clients(m);
    if (m->pass_due)
        schedule_run(m);
    if (m->notify_is_new)
        notify_hand_over(m);
}

bool manager_has_work(const struct manager *m)
{
    return m->pass_due || m->notify_is_new || (m->unsettled_count && !m->paused);
}

void manager_tick(struct manager *m)
{
    reservations_tick(m);
    begin_time_tick(m);
    m->notify_is_new = m->notify_due_count > 0;
    fairshare_save(m);
    if (!m->paused)
        free(TAKE(m->start_problem));
    m->paused = m->paused && m->clock.steady_ms() < m->paused_until_ms;
    refusals_tick(m);
    /* Foreign processes leave, cards recover and other managers let go without telling us. */
    if (schedule_has_waiting_jobs(m)) {
        users_refresh(m);
        m->deep_pass_due = true;
        m->executor->ops->request_pass(m->executor);
    }
    history_prune(m);
}
