#include "daemon/member/enrol.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "daemon/member/credential.h"
#include "daemon/member/part.h"
#include "daemon/member/relay.h"

#define WELCOME_WAIT_MS 30000

static int check_caller(const struct call *call, struct error *err)
{
    if (call->peer.uid == 0 || call->peer.uid == geteuid())
        return 0;
    return error_set(err, ERROR_DENIED, "only root may change which cluster this host is in");
}

static int check_idle(const struct daemon *d, struct error *err)
{
    int64_t count = (int64_t)d->submissions.count;
    if (!count)
        return 0;
    return error_set(err, ERROR_BUSY,
                     "%s has %" PRId64 " job%s that ha%s not ended; wait, or cancel",
                     d->instance.host.name, count, plural(count), count == 1 ? "s" : "ve");
}

static int check_may_join(const struct daemon *d, const char *cluster_id, struct error *err)
{
    const char *current = d->member->cluster_id;
    if (current && !string_equal(current, cluster_id))
        return error_set(err, ERROR_REFUSED,
                         "%s is in another cluster; 'gpulot cluster leave' comes first",
                         d->instance.host.name);
    if (*d->instance.allocation)
        return error_set(err, ERROR_REFUSED, "this gpulotd belongs to %s, and ends with it",
                         d->instance.allocation);
    if (store_last_number(d->store) >= CLUSTER_FIRST_NUMBER)
        return error_set(err, ERROR_REFUSED,
                         "this host's own jobs have reached the numbers that a cluster uses; stop "
                         "gpulotd, and move %s aside",
                         d->instance.state_folder);
    return current ? 0 : check_idle(d, err);
}

static int adopt(struct daemon *d, const json_t *credential, struct error *err)
{
    if (credential_write(&d->instance, credential, err) < 0)
        return -1;
    return member_belong(d, json_get_string(credential, "cluster", NULL), err);
}

/* What to go back to is kept with the request. */
static int begin_joining(struct call *call, struct error *err)
{
    struct daemon *d = call->daemon;
    json_t *body = call->request.body;
    const json_t *credential = json_object_get(body, "credential");
    if (check_caller(call, err) < 0 ||
        check_may_join(d, json_get_string(credential, "cluster", ""), err) < 0)
        return -1;
    json_object_del(body, "former");
    if (d->member->cluster_id)
        json_object_set_new(body, "former", credential_read(&d->instance, err));
    call->began_ms = clock_steady_ms();
    call->cursor = (size_t)d->member->link_failures;
    return adopt(d, credential, err);
}

int op_enrol(struct call *call, struct error *err)
{
    struct daemon *d = call->daemon;
    const struct member *member = d->member;
    if (!call->began_ms && begin_joining(call, err) < 0)
        return -1;
    if (member->welcomed)
        return json_object_set_new(call->reply.body, "gpus",
                                   json_integer((json_int_t)d->node->gpu_count));
    if ((size_t)member->link_failures == call->cursor &&
        clock_steady_ms() - call->began_ms < WELCOME_WAIT_MS)
        return CALL_AGAIN;
    error_set(err, ERROR_SYSTEM, "%s",
              member->epoch ? "the cluster does not answer" : member->away);
    IGNORE(adopt(d, json_object_get(call->request.body, "former"), NULL));
    return -1;
}

int op_leave(struct call *call, struct error *err)
{
    struct daemon *d = call->daemon;
    if (check_caller(call, err) < 0 || check_idle(d, err) < 0)
        return -1;
    /* The reports stay: if the host joins again, they keep their jobs from running twice. */
    if (json_get_bool(call->request.body, "force"))
        return adopt(d, NULL, err);
    int told = relay_ask(call, TO_HEAD, err);
    if (told != 0)
        return told;
    parts_forget_all(d);
    return adopt(d, NULL, err);
}

int op_not_enrolled(struct call *call, struct error *err)
{
    return error_set(err, ERROR_REFUSED, "%s is in no cluster", call->daemon->instance.host.name);
}
