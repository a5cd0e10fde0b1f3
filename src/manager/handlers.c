#include "manager/handlers.h"

#include "manager/wait.h"

static int handle_run(struct manager *m, struct rpc *rpc, struct error *err)
{
    return handle_run_inside(m, rpc, NO_JOB, err);
}

int manager_handle(struct manager *m, struct rpc *rpc, struct error *err)
{
    static const struct {
        const char *op;
        manager_handler *handle;
    } handlers[] = {
        {"alter", handle_alter},
        {"cancel", handle_cancel},
        {"environment", handle_environment},
        {"hold", handle_hold},
        {"jobs", handle_jobs},
        {"log", handle_log},
        {"release", handle_release},
        {"retry", handle_retry},
        {"run", handle_run},
        {"show", handle_show},
        {"signal", handle_signal},
        {"status", handle_status},
        {"submit", handle_submit},
        {"usage", handle_usage},
        {"wait", handle_wait},
        {"watch", handle_watch},
        {"why", handle_why},
        {"events", handle_events},
        {"order", handle_order},
        {"requeue", handle_requeue},
        {"reserve", handle_reserve},
        {"reservations", handle_reservations},
        {"unreserve", handle_unreserve},
        {"update", handle_update},
    };
    for (size_t i = 0; i < ARRAY_LEN(handlers); i++) {
        if (rpc_op_is(rpc, handlers[i].op))
            return handlers[i].handle(m, rpc, err);
    }
    return rpc_unknown(rpc, err);
}
