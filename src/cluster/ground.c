/* The cluster's hosts, as the ground of its queue. */
#include "base/alloc.h"
#include "cluster/hosts.h"
#include "cluster/services.h"
#include "cluster/span.h"
#include "daemon/desk/admit.h"
#include "daemon/desk/scene.h"
#include "daemon/host/masks.h"
#include "place/explain.h"

static const struct operation *find_operation(const struct call *call, const char *name)
{
    (void)call;
    return operation_named(head_operations, name);
}

static const struct node *node_named(const struct daemon *d, const char *name)
{
    const struct host_entry *host = hosts_find(head_of(d), name);
    return host ? host->node : NULL;
}

static char *log_path(const struct daemon *d, struct job_id id, const char *name)
{
    const struct host_entry *host = name ? hosts_find(head_of(d), name) : NULL;
    AUTO_FREE char *folder = host ? json_get_bytes(host->offer, "logs") : NULL;
    return folder ? xasprintf("%s/%s.log", folder, job_id_label(id).text) : NULL;
}

static void apply_mask(struct call *call, struct request *request)
{
    AUTO_STRINGS struct strings uuids = {0}, notices = {0};
    const json_t *mask = json_object_get(call->envelope, "mask");
    if (!mask || !request_gpus(request))
        return;
    json_to_strings(mask, &uuids);
    masks_narrow(request, &uuids);
    json_to_strings(json_object_get(call->envelope, "mask_notices"), &notices);
    for (size_t i = 0; i < notices.count; i++)
        call_notice(call, "%s", notices.items[i]);
    if (!notices.count && head_of(call->daemon)->host_count > 1)
        call_notice(call, "your mask of visible devices keeps this request to the cards of %s",
                    json_get_string(call->envelope, "from", ""));
}

/* Once the first task is split off, nothing else would tie its model to the others'. */
static int tie_model(struct request *request, const struct node *node, struct error *err)
{
    for (size_t i = 1; i < node->gpu_count; i++) {
        if (!string_equal(node->gpus[i].name, node->gpus[0].name))
            return error_set(err, ERROR_REFUSED,
                             "%s has several models, so a run on several hosts takes --model, and "
                             "not --same-model",
                             node->name);
    }
    struct card_needs *cards = &request->groups[1].cards;
    AUTO_FREE char *test = xasprintf("name = %s", node->gpu_count ? node->gpus[0].name : "none");
    struct constraint *constraint = constraint_parse(test, err);
    if (!constraint)
        return -1;
    *ARRAY_PUSH(cards->constraints, cards->constraint_count) = constraint;
    return request_check(request, err);
}

/* An altered job keeps the host of its `gpulot run`, whoever alters it. */
static int narrow(struct call *call, struct proposal *proposal, struct error *err)
{
    struct request *request = proposal->request;
    apply_mask(call, request);
    if (!json_object_get(proposal->terms, "client_pid"))
        return 0;
    const char *host = json_get_string(proposal->terms, "origin", "");
    const struct node *node = node_named(call->daemon, host);
    if (!node)
        return error_set(err, ERROR_REFUSED, "%s is not in the cluster", host);
    if (request_begin_on(request, host, err) < 0)
        return error_wrap(err, "a job in the foreground");
    bool split = request->group_count > 1 && request->groups[1].continues;
    return split && request->groups[1].cards.same_model ? tie_model(request, node, err) : 0;
}

static int vet(struct call *call, const struct scene *scene, const struct proposal *proposal,
               struct error *err)
{
    AUTO_TEXT struct text reason = {0};
    const struct request *request = proposal->request;
    if (!place_could_ever(scene->turn.pool, request, &reason))
        return error_set(err, ERROR_REFUSED, "%s%s",
                         proposal->foreground ? "a job in the foreground starts on this host: "
                                              : "",
                         text_get(&reason));
    if (card_needs_share(&request->groups[0].cards))
        call_notice(call, "each host has its own level for shares; 'gpulot show' names the job's");
    return 0;
}

/* The hosts report by themselves. */
static void refresh(struct daemon *d)
{
    (void)d;
}

const struct ground cluster_ground = {
    .operation = find_operation,
    .lay_out = hosts_lay_out,
    .node = node_named,
    .log_path = log_path,
    .narrow = narrow,
    .vet = vet,
    .start = span_start,
    .resume = span_resume,
    .cancel = span_cancel,
    .signal = span_signal,
    .refresh = refresh,
    .post = head_post,
};
