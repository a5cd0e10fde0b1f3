#include "daemon/masks.h"

#include "base/alloc.h"
#include "daemon/run.h"
#include "request/mask.h"

static void narrow(struct request *request, const struct strings *uuids)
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

/* `whose` begins the notice. */
static void narrow_by(struct call *call, struct request *request, const char *whose,
                      const char *name, const char *value, const struct grant *reachable)
{
    const struct node *node = call->daemon->node;
    AUTO_STRINGS struct strings uuids = {0};
    if (!value)
        return;
    if (string_equal(name, "CUDA_VISIBLE_DEVICES"))
        mask_read_cuda(node, reachable, value, &uuids);
    else if (!mask_read_container(node, value, &uuids))
        return;

    AUTO_TEXT struct text cards = {0};
    bool hides_some = false;
    for (const struct gpu *gpu = node->gpus; gpu < node->gpus + node->gpu_count; gpu++) {
        bool whole = strings_contain(&uuids, gpu->uuid), part = false;
        for (size_t i = 0; i < gpu->slice_count; i++)
            part = part || strings_contain(&uuids, gpu->slices[i].uuid);
        hides_some = hides_some ||
                     (!whole && (!request->masked || strings_contain(&request->mask, gpu->uuid)));
        if (whole || part)
            text_addf(&cards, "%s%sGPU %d", cards.length ? ", " : "", whole ? "" : "part of ",
                      gpu->index);
    }
    narrow(request, &uuids);
    if (hides_some)
        call_notice(call, "%s%s=%.200s keeps this request to %s", whose, name, value,
                    cards.length ? text_get(&cards) : "no GPU at all");
}

void masks_apply(struct call *call, const struct job *parent, struct request *request)
{
    static const char *const names[] = {"CUDA_VISIBLE_DEVICES", "NVIDIA_VISIBLE_DEVICES"};
    const struct daemon *d = call->daemon;
    const json_t *body = call->request.body;
    if (request_gpus(request) == 0)
        return;
    const struct run *around = run_of_tokens(d, json_get_string(body, "tokens", NULL));
    const struct job *outermost = around ? around->job : NULL;
    while (outermost && outermost->submission->parent)
        outermost = outermost->submission->parent;
    if (outermost && !parent && job_request(outermost)->masked)
        narrow(request, &job_request(outermost)->mask);

    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        /* gpulot's own mask is already in a parent's grant, and does not bind a submitted job. It
         * binds only a `run` whose job this daemon does not know. */
        const json_t *mask = json_object_get(json_object_get(body, "masks"), names[i]);
        bool binds = !json_get_bool(mask, "ours") ||
                     (!parent && string_equal(json_get_string(body, "op", ""), "run"));
        AUTO_FREE char *value = binds ? json_get_bytes(mask, "value") : NULL;
        narrow_by(call, request, "", names[i], value, run_reachable(outermost));
        if (*d->site.allocation && !parent)
            narrow_by(call, request, "this allocation's ", names[i], getenv(names[i]), NULL);
    }
}
