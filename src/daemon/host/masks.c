#include "daemon/host/masks.h"

#include "base/alloc.h"
#include "daemon/host/run.h"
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

void masks_narrow(struct request *request, const struct strings *uuids)
{
    struct strings kept = {0};
    for (size_t i = 0; i < uuids->count; i++) {
        if (!request->masked || strings_contain(&request->mask, uuids->items[i]))
            strings_add(&kept, uuids->items[i]);
    }
    strings_clear(&request->mask);
    request->mask = kept;
    request->masked = true;
}

/* `uuids` are the cards of `vendor` that the variables in `cause` leave. The other vendor's are
 * added to them, since those variables say nothing of them. */
static void narrow_vendor(struct call *call, struct request *request, enum vendor vendor,
                          struct strings *uuids, const char *cause)
{
    const struct node *node = call->daemon->node;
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
    masks_narrow(request, uuids);
    if (hides_some)
        call_notice(call, "%s keeps this request to %s", cause,
                    cards.length ? text_get(&cards) : "no GPU at all");
}

static void add_cause(struct text *cause, const struct view *view, enum variable variable)
{
    text_add(cause, cause->length ? " with " : view->whose);
    text_addf(cause, "%s=%.200s", names[variable], view->values[variable]);
}

static void narrow_nvidia(struct call *call, struct request *request, const struct view *view,
                          enum variable variable)
{
    const struct node *node = call->daemon->node;
    AUTO_STRINGS struct strings uuids = {0};
    if (!view->binds[variable])
        return;
    if (variable == CUDA)
        mask_read_cuda(node, view->reachable, view->values[variable], &uuids);
    else if (!mask_read_container(node, view->values[variable], &uuids))
        return;
    AUTO_TEXT struct text cause = {0};
    add_cause(&cause, view, variable);
    narrow_vendor(call, request, VENDOR_NVIDIA, &uuids, text_get(&cause));
}

static void narrow_amd(struct call *call, struct request *request, const struct view *view)
{
    const struct node *node = call->daemon->node;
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
    narrow_vendor(call, request, VENDOR_AMD, &uuids, text_get(&cause));
}

static void narrow_by(struct call *call, struct request *request, const struct view *view)
{
    narrow_nvidia(call, request, view, CUDA);
    narrow_nvidia(call, request, view, CONTAINER);
    narrow_amd(call, request, view);
}

void masks_apply(struct call *call, const struct job *parent, struct request *request)
{
    const struct daemon *d = call->daemon;
    const json_t *body = call->request.body;
    if (request_gpus(request) == 0)
        return;
    const struct run *around = run_of_tokens(d, json_get_string(body, "tokens", NULL));
    const struct job *outermost = around ? around->job : NULL;
    while (outermost && outermost->submission->parent)
        outermost = outermost->submission->parent;
    if (outermost && !parent && job_request(outermost)->masked)
        masks_narrow(request, &job_request(outermost)->mask);

    /* gpulot's own mask is already in a parent's grant, and does not bind a submitted job. It binds
     * only a `run` whose job this daemon does not know. */
    bool ours_binds = !parent && string_equal(json_get_string(body, "op", ""), "run");
    AUTO(view_clear) struct view caller = {"", .reachable = run_reachable(outermost)};
    AUTO(view_clear) struct view allocation = {.whose = "this allocation's "};
    for (size_t i = 0; i < VARIABLE_COUNT; i++) {
        const json_t *mask = json_object_get(json_object_get(body, "masks"), names[i]);
        caller.values[i] = json_get_bytes(mask, "value");
        if (caller.values[i])
            caller.values[i][strnlen(caller.values[i], VARIABLE_MAX_BYTES)] = '\0';
        caller.binds[i] = caller.values[i] && (ours_binds || !json_get_bool(mask, "ours"));
        allocation.values[i] =
            *d->instance.allocation && !parent ? xstrdup(getenv(names[i])) : NULL;
        allocation.binds[i] = allocation.values[i] != NULL;
    }
    narrow_by(call, request, &caller);
    narrow_by(call, request, &allocation);
}
