#include "node/masks.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "node/local_node.h"
#include "request/mask.h"
#include "request/rocm_mask.h"

/* The kernel's limit, so no real caller's is longer. */
#define VARIABLE_MAX_BYTES (128 << 10)

enum variable { CUDA, CONTAINER, ROCR, HIP, VARIABLE_COUNT };

static const char *const names[VARIABLE_COUNT] = {"CUDA_VISIBLE_DEVICES", "NVIDIA_VISIBLE_DEVICES",
                                                  "ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES"};

/* The variables of one process. */
struct view {
    const char *whose;            /* begins a notice */
    char *values[VARIABLE_COUNT]; /* NULL where unset */
    bool binds[VARIABLE_COUNT];
    const struct grant *reachable;
};

static void view_clear(struct view *view)
{
    for (size_t i = 0; i < VARIABLE_COUNT; i++)
        free(view->values[i]);
}

/* `uuids` are the cards of `vendor` that the variables in `cause` leave. The other vendor's are
 * added to them, since those variables say nothing of them. */
static void narrow_vendor(const struct node *node, struct rpc *rpc, struct request *request,
                          enum vendor vendor, struct strings *uuids, const char *cause)
{
    AUTO_TEXT struct text cards = {0};
    bool hides_some = false;
    for (const struct gpu *gpu = node->gpus; gpu < node->gpus + node->gpu_count; gpu++) {
        if (gpu->vendor != vendor)
            mask_add_card(gpu, uuids);
        bool allowed = !request->masked || strings_contain(&request->mask, gpu->uuid);
        bool whole = strings_contain(uuids, gpu->uuid), part = false;
        for (size_t i = 0; i < gpu->slice_count; i++)
            part = part || strings_contain(uuids, gpu->slices[i].uuid);
        hides_some = hides_some || (!whole && allowed);
        if ((whole || part) && (allowed || gpu->vendor == vendor))
            text_addf(&cards, "%s%sGPU %d", cards.length ? ", " : "", whole ? "" : "part of ",
                      gpu->index);
    }
    request_narrow_mask(request, uuids);
    if (hides_some)
        rpc_notice(rpc, "%s keeps this request to %s", cause,
                   cards.length ? text_get(&cards) : "no GPU at all");
}

static void add_cause(struct text *cause, const struct view *view, enum variable variable)
{
    text_add(cause, cause->length ? " with " : view->whose);
    text_addf(cause, "%s=%.200s", names[variable], view->values[variable]);
}

static void narrow_nvidia(const struct node *node, struct rpc *rpc, struct request *request,
                          const struct view *view, enum variable variable)
{
    AUTO_STRINGS struct strings uuids = {0};
    if (!view->binds[variable])
        return;
    if (variable == CUDA)
        mask_read_cuda(node, view->reachable, view->values[variable], &uuids);
    else if (!mask_read_container(node, view->values[variable], &uuids))
        return;
    AUTO_TEXT struct text cause = {0};
    add_cause(&cause, view, variable);
    narrow_vendor(node, rpc, request, VENDOR_NVIDIA, &uuids, text_get(&cause));
}

static void narrow_amd(const struct node *node, struct rpc *rpc, struct request *request,
                       const struct view *view)
{
    enum variable inner = view->values[HIP] && *view->values[HIP] ? HIP : CUDA;
    if (!node_has_vendor(node, VENDOR_AMD) || (!view->binds[ROCR] && !view->binds[inner]))
        return;
    /* An inner layer counts from the outer one, even where that does not bind by itself. */
    AUTO_STRINGS struct strings uuids = {0};
    rocm_mask_read(node, view->reachable, view->values[ROCR],
                   view->binds[inner] ? view->values[inner] : NULL, &uuids);
    AUTO_TEXT struct text cause = {0};
    if (view->values[ROCR])
        add_cause(&cause, view, ROCR);
    if (view->binds[inner])
        add_cause(&cause, view, inner);
    narrow_vendor(node, rpc, request, VENDOR_AMD, &uuids, text_get(&cause));
}

static void narrow_by(const struct node *node, struct rpc *rpc, struct request *request,
                      const struct view *view)
{
    narrow_nvidia(node, rpc, request, view, CUDA);
    narrow_nvidia(node, rpc, request, view, CONTAINER);
    narrow_amd(node, rpc, request, view);
}

void masks_apply(const struct local_node *n, struct rpc *rpc, const struct node_job *parent,
                 struct request *request)
{
    const json_t *body = rpc->request.body;
    if (request_gpus(request) == 0)
        return;
    const struct node_job *outermost =
        node_job_outermost(node_job_of_tokens(n, json_get_string(body, "tokens", NULL)));
    if (outermost && !parent && outermost->request->masked)
        request_narrow_mask(request, &outermost->request->mask);

    /* gpulot's own mask is already in a parent's grant, and does not bind a submitted job. It binds
     * only a `run` whose job this daemon does not know. */
    bool ours_binds = !parent && rpc_op_is(rpc, "run");
    AUTO(view_clear) struct view caller = {"", .reachable = node_job_reachable(outermost)};
    AUTO(view_clear) struct view allocation = {.whose = "this allocation's "};
    for (size_t i = 0; i < VARIABLE_COUNT; i++) {
        const json_t *mask = json_object_get(json_object_get(body, "masks"), names[i]);
        caller.values[i] = json_get_bytes(mask, "value");
        if (caller.values[i])
            caller.values[i][strnlen(caller.values[i], VARIABLE_MAX_BYTES)] = '\0';
        caller.binds[i] = caller.values[i] && (ours_binds || !json_get_bool(mask, "ours"));
        allocation.values[i] =
            *n->instance->allocation && !parent ? xstrdup(getenv(names[i])) : NULL;
        allocation.binds[i] = allocation.values[i] != NULL;
    }
    narrow_by(n->inventory, rpc, request, &caller);
    narrow_by(n->inventory, rpc, request, &allocation);
}
