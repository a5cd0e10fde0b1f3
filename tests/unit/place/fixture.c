#include "fixture.h"

#include <stdio.h>

#include "base/alloc.h"
#include "unit.h"

static struct constraint *constraint(const char *text)
{
    struct constraint *parsed = constraint_parse(text, NULL);
    assert_non_null(parsed);
    return parsed;
}

void wish_add_group(struct request *request, struct wish wish)
{
    struct task_group *group = request_add_group(request);
    struct card_needs *cards = &group->cards;
    group->count = MAX(wish.tasks, 1);
    group->gpus = wish.no_gpu ? 0 : MAX(wish.gpus, 1);
    group->arrangement = wish.arrangement;
    if (wish.host)
        strings_add(&group->hosts, wish.host);
    group->cpu_milli = wish.cpus * 1000;
    group->ram_mib = wish.ram_mib;
    *cards = (struct card_needs){
        .vram = wish.vram,
        .share = wish.share,
        .memory_milli = wish.percent * 10,
        .compute_milli = wish.compute_percent * 10,
        .mig_profile = xstrdup(wish.mig),
        .vendor = xstrdup(wish.vendor),
        .same_model = wish.same_model,
        .nvlink = wish.nvlink,
    };
    if (wish.models)
        strings_split(&cards->models, wish.models, ',');
    if (wish.pins) {
        strings_split(&cards->pins, wish.pins, ',');
        group->gpus = (int)cards->pins.count;
    }
    if (wish.where)
        *ARRAY_PUSH(cards->constraints, cards->constraint_count) = constraint(wish.where);
    if (wish.prefer)
        *ARRAY_PUSH(cards->affinities, cards->affinity_count) =
            (struct affinity){constraint(wish.prefer), wish.weight ? wish.weight : 50};
}

struct request *wish_request(struct wish wish)
{
    struct request *request = xcalloc(1, sizeof *request);
    wish_add_group(request, wish);
    request->mode = wish.mode;
    request->max_tenants = wish.max_tenants;
    request->ignore_outsiders = wish.ignore_outsiders;
    request->policy = wish.policy;
    request->masked = wish.mask != NULL;
    if (wish.mask)
        strings_split(&request->mask, wish.mask, ',');
    return request;
}

void rig_clear(struct rig *rig)
{
    pool_free(rig->pool);
    workload_free(rig->workload);
    for (size_t i = 0; i < rig->node_count; i++)
        node_free(rig->nodes[i]);
    free(rig->nodes);
    grant_clear(&rig->grant);
    strings_clear(&rig->holders);
    text_clear(&rig->answer);
    *rig = (struct rig){0};
}

struct node *rig_node(struct rig *rig)
{
    struct node *node = node_new("", 0);
    for (size_t rest = rig->node_count, at = 0; at == 0 || rest; rest /= 26)
        node->name[at++] = (char)('a' + rest % 26);
    node->cpu_milli = 32000;
    node->ram_mib = 262144;
    *ARRAY_PUSH(rig->nodes, rig->node_count) = node;
    return node;
}

struct gpu *rig_cards(struct rig *rig, int count, const char *name, int64_t memory_mib)
{
    struct node *node = rig->node_count ? rig->nodes[rig->node_count - 1] : rig_node(rig);
    node->gpus = xreallocarray(node->gpus, node->gpu_count + (size_t)count, sizeof *node->gpus);
    for (int i = 0; i < count; i++) {
        struct gpu *gpu = &node->gpus[node->gpu_count];
        gpu_init(gpu);
        gpu->index = (int)node->gpu_count++;
        snprintf(gpu->uuid, sizeof gpu->uuid, "GPU-%s%03d-0", node->name, gpu->index);
        STRING_COPY(gpu->name, name);
        gpu->memory_mib = memory_mib;
        gpu->compute_mode = COMPUTE_MODE_DEFAULT;
    }
    return &node->gpus[node->gpu_count - (size_t)count];
}

void rig_slice(struct gpu *gpu, const char *profile, int64_t memory_mib, int gpu_instance)
{
    gpu->mig_mode = MIG_ENABLED;
    struct mig_slice *slice = ARRAY_PUSH(gpu->slices, gpu->slice_count);
    slice->index = (int)gpu->slice_count - 1;
    slice->gpu_instance = gpu_instance;
    slice->memory_mib = memory_mib;
    STRING_COPY(slice->profile, profile);
    snprintf(slice->uuid, sizeof slice->uuid, "MIG-%.4s-%d", gpu->uuid + 4, slice->index);
}

void rig_nvlink(struct rig *rig, size_t a, size_t b)
{
    node_set_link(rig->nodes[rig->node_count - 1], a, b, (struct link){4, PCIE_SYSTEM});
}

struct pool *rig_pool(struct rig *rig)
{
    if (!rig->pool) {
        rig->pool = pool_new();
        rig->workload = workload_new();
        for (size_t i = 0; i < rig->node_count; i++)
            pool_add_node(rig->pool, rig->nodes[i]);
    }
    return rig->pool;
}

static void describe_task(struct rig *rig, int task)
{
    const char *separator = "";
    text_separate(&rig->answer, " ");
    text_add(&rig->answer, rig->grant.tasks[task].host);
    for (size_t i = 0; i < rig->grant.gpu_count; i++) {
        for (size_t n = 0; rig->grant.gpus[i].task == task && n < rig->node_count; n++) {
            const struct mig_slice *slice = NULL;
            const struct gpu *gpu = node_find(rig->nodes[n], rig->grant.gpus[i].uuid, &slice);
            if (!gpu)
                continue;
            text_addf(&rig->answer, "%s%d", separator, gpu->index);
            if (slice)
                text_addf(&rig->answer, ".%d", slice->index);
            separator = ",";
        }
    }
}

const char *rig_submit(struct rig *rig, const struct request *request)
{
    struct pool *pool = rig_pool(rig);
    text_clear(&rig->answer);
    grant_clear(&rig->grant);
    workload_observe(rig->workload, request);
    bool placed = place(pool, rig->workload, request, &rig->grant);
    assert_int_equal(placed, place_fits(pool, request));
    if (placed) {
        strings_addf(&rig->holders, "job %zu", rig->holders.count + 1);
        pool_charge(pool, &rig->grant, rig->holders.items[rig->holders.count - 1]);
        for (size_t i = 0; i < rig->grant.task_count; i++)
            describe_task(rig, (int)i);
    } else if (place_could_ever(pool, request, NULL)) {
        text_add(&rig->answer, "wait: ");
        place_explain_wait(pool, request, &rig->answer);
    } else {
        text_add(&rig->answer, "never: ");
        assert_false(place_could_ever(pool, request, &rig->answer));
    }
    return text_get(&rig->answer);
}

const char *rig_run(struct rig *rig, struct wish wish)
{
    AUTO_REQUEST struct request *request = wish_request(wish);
    return rig_submit(rig, request);
}
