#include "cluster/controller/orphans.h"

#include <stdio.h>

#include "base/alloc.h"
#include "base/log.h"
#include "cluster/controller/attempts.h"
#include "cluster/controller/rollback.h"
#include "manager/jobs.h"
#include "manager/restore.h"
#include "manager/transition.h"
#include "manager/users.h"

#define NAMED_MOST 20

struct orphan {
    char host[HOST_NAME_SIZE], name[48];
    struct launch_receipt receipt;
    struct attempt_record record;
};

static void orphan_free(void *orphan)
{
    if (orphan)
        attempt_record_clear(&((struct orphan *)orphan)->record);
    free(orphan);
}

static char *key_of(const char *host, const char *token)
{
    return xasprintf("%s %s", token, host);
}

/* Returns whether the job now has this attempt. */
static bool adopt(struct controller *c, struct job *job, const struct node_status *status)
{
    static const char reason[] =
        "it was started on several hosts, and the cluster's database has lost the record of that";
    const struct launch_receipt *receipt = &status->receipt;
    /* Of two attempts that are known at once, only the later is followed to its end. */
    if (job->attempt)
        manager_forfeit_retry(job);
    /* A later launch proves that the attempt which the database has is over. */
    if (job->attempt && job->attempt->started_ms < receipt->stamp_ms)
        attempts_supersede(c, job);
    job = job_find(c->manager, receipt->id);
    if (!job || job->attempt)
        return false;
    if (receipt->multi_node) {
        IGNORE(job_transition(c->manager, &job, 1,
                              (struct transition){JOB_FAILED, .reason = reason}, NULL));
        return false;
    }
    return manager_adopt_attempt(c->manager, job, &status->record, receipt->stamp_ms, NULL) == 0;
}

bool orphans_take_status(struct controller *c, const char *host, const struct node_status *status)
{
    const struct launch_receipt *receipt = &status->receipt;
    bool job_is_stored = false, goes_on = job_state_active(status->outcome.state);
    if (!rollback_has_lost(c, receipt, &job_is_stored))
        return false;
    AUTO_FREE char *key = key_of(host, status->record.token);
    bool was_orphan = map_get(&c->orphans, key);
    orphan_free(map_remove(&c->orphans, key));
    manager_want_pass(c->manager, false);
    struct job *job = job_is_stored && !was_orphan ? job_find(c->manager, receipt->id) : NULL;
    bool counts = (goes_on || status->began) && status->record.grant.task_count;
    if (!counts || (job && adopt(c, job, status)) || !goes_on)
        return true;

    struct orphan *orphan = xcalloc(1, sizeof *orphan);
    STRING_COPY(orphan->host, host);
    snprintf(orphan->name, sizeof orphan->name, "job %.40s", job_id_label(receipt->id).text);
    orphan->receipt = *receipt;
    attempt_record_copy(&orphan->record, &status->record);
    map_put(&c->orphans, key, orphan);
    if (!was_orphan)
        log_notice("%s runs on %s, and the database has lost it; it is left to end", orphan->name,
                   host);
    /* Nobody is left to tell one that waits for its other hosts to begin. */
    if (receipt->multi_node)
        controller_send(c, host, (struct cluster_msg){MSG_WITHDRAW, .token = status->record.token});
    return true;
}

void orphans_forget_host(struct controller *c, const char *host)
{
    AUTO_FREE void **all = map_values(&c->orphans);
    for (size_t i = c->orphans.count; i-- > 0;) {
        const struct orphan *orphan = all[i];
        AUTO_FREE char *key = key_of(orphan->host, orphan->record.token);
        if (string_equal(orphan->host, host))
            orphan_free(map_remove(&c->orphans, key));
    }
}

void orphans_charge(const struct controller *c, struct pool *pool)
{
    AUTO_FREE void **all = map_values(&c->orphans);
    for (size_t i = 0; i < c->orphans.count; i++) {
        const struct orphan *orphan = all[i];
        pool_charge(pool, &orphan->record.grant, orphan->name);
    }
}

int orphans_cancel(struct controller *c, const struct rpc *rpc, struct error *err)
{
    struct job_id id;
    if (!c->orphans.count || rpc_job_id(rpc, &id, NULL) < 0)
        return 0;
    int found = 0;
    AUTO_FREE void **all = map_values(&c->orphans);
    for (size_t i = 0; i < c->orphans.count; i++) {
        const struct orphan *orphan = all[i];
        struct job_id its = orphan->receipt.id;
        if (its.number != id.number || (id.index != NO_INDEX && id.index != its.index))
            continue;
        if (user_check_owner(c->manager, &rpc->caller, orphan->receipt.owner, "cancel it", its,
                             err) < 0)
            return -1;
        controller_send(
            c, orphan->host,
            (struct cluster_msg){MSG_STOP, .token = orphan->record.token, .reason = "cancelled"});
        found = 1;
    }
    return found;
}

void orphans_tell(const struct controller *c, struct rpc *rpc)
{
    AUTO_FREE void **all = map_values(&c->orphans);
    AUTO_TEXT struct text names = {0};
    for (size_t i = 0; i < MIN(c->orphans.count, NAMED_MOST); i++) {
        const struct orphan *orphan = all[i];
        text_separate(&names, ", ");
        text_addf(&names, "%s on %s", orphan->name, orphan->host);
    }
    if (names.length)
        rpc_notice(
            rpc,
            "these still run, though the database has lost them; 'gpulot cancel ID' ends one: %s%s",
            names.data, c->orphans.count > NAMED_MOST ? ", and more" : "");
}

void orphans_free(struct controller *c)
{
    map_clear(&c->orphans, orphan_free);
}
