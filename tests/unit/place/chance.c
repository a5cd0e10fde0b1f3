#include "chance.h"

static void chance_card(struct rig *rig, struct rng *rng)
{
    int model = roll(rng, 8);
    struct gpu *gpu = model < 4   ? rig_cards(rig, 1, A5000)
                      : model < 7 ? rig_cards(rig, 1, A100)
                                  : rig_cards(rig, 1, "AMD MI210", 65520);
    gpu->vendor = model == 7 ? VENDOR_AMD : VENDOR_NVIDIA;
    gpu->numa_node = roll(rng, 3) - 1;
    if (roll(rng, 12) == 0)
        gpu->health = HEALTH_LOST;
    if (roll(rng, 8) == 0)
        gpu->compute_mode = roll(rng, 2) ? COMPUTE_MODE_EXCLUSIVE_PROCESS : COMPUTE_MODE_PROHIBITED;
    if (model == 4) {
        rig_slice(gpu, "3g.20gb", 20096, 1);
        rig_slice(gpu, "3g.20gb", 20096, 1 + roll(rng, 2));
    }
}

void chance_node(struct rig *rig, struct rng *rng, int max_cards)
{
    struct node *node = rig_node(rig);
    node->cpu_milli = PICK(rng, int64_t, 8000, 16000, 32000);
    node->ram_mib = PICK(rng, int64_t, 16384, 65536);
    node->may_set_modes = roll(rng, 2);
    for (int i = roll(rng, max_cards + 1); i > 0; i--)
        chance_card(rig, rng);
    for (size_t a = 0; a < node->gpu_count; a++) {
        for (size_t b = 0; b < a; b++)
            node_set_link(node, a, b,
                          (struct link){PICK(rng, uint8_t, 0, 0, 2, 4), (uint8_t)roll(rng, 4)});
    }
}

static struct wish chance_wish(struct rng *rng, bool one_task)
{
    struct wish wish = {
        .tasks = one_task ? 1 : 1 + roll(rng, 3),
        .arrangement = (enum arrangement)roll(rng, 3),
        .host = roll(rng, 10) ? NULL : "b",
        .cpus = PICK(rng, int, 0, 0, 1, 3, 6),
        .ram_mib = PICK(rng, int64_t, 0, 0, 4096, 9000),
        .no_gpu = roll(rng, 8) == 0,
    };
    if (wish.no_gpu)
        return wish;
    wish.gpus = one_task ? PICK(rng, int, 1, 1, 2, 2, 3, 4) : PICK(rng, int, 1, 1, 1, 2);
    if (roll(rng, 4) == 0)
        wish.percent = PICK(rng, int, 10, 50, 75, 100);
    else if (roll(rng, 4) == 0)
        wish.share = MIB(PICK(rng, int64_t, 5000, 12282, 30000));
    wish.compute_percent = roll(rng, 5) ? 0 : PICK(rng, int, 30, 60);
    wish.vram = MIB(roll(rng, 6) ? 0 : 30000);
    wish.models = roll(rng, 6) ? NULL : PICK(rng, const char *, "A100", "A5000");
    wish.vendor = roll(rng, 10) ? NULL : "nvidia";
    wish.mig = roll(rng, 20) ? NULL : "3g.20gb";
    wish.where = roll(rng, 8) ? NULL : "index != 1";
    wish.same_model = roll(rng, 5) == 0;
    wish.nvlink = roll(rng, 5) == 0;
    return wish;
}

struct request *chance_request(struct rng *rng, bool one_task)
{
    struct request *request = wish_request(chance_wish(rng, one_task));
    for (int more = one_task ? 0 : roll(rng, 3); more > 0; more--)
        wish_add_group(request, chance_wish(rng, false));
    request->policy = (enum policy)roll(rng, 3);
    request->max_tenants = PICK(rng, int, 0, 0, 0, 2, 3);
    request->mode = roll(rng, 6) ? COMPUTE_MODE_UNKNOWN : (enum compute_mode)(1 + roll(rng, 2));
    if (request_check(request, NULL) < 0)
        request->mode = COMPUTE_MODE_UNKNOWN;
    return request;
}
